"""BibTeX for a run: svmbench, Snakemake, and whatever its solvers and datasets ask to be cited."""

import re

from svmbench.experiment.records.manifest import Manifest

SVMBENCH = """@misc{{svmbench,
  author = {{{{The svmbench developers}}}},
  title = {{svmbench: Compare support vector machine solvers by their time to a certified gap}},
  note = {{Version {version}}},
  year = {{2027}}
}}"""
SNAKEMAKE = r"""@article{molder2021sustainable,
  author = {M{\"o}lder, F. and Jablonski, K. P. and Letcher, B. and Hall, M. B. and Tomkins-Tinch, C. H.
    and Sochat, V. and Forster, J. and Lee, S. and Twardziok, S. O. and Kanitz, A. and Wilm, A.
    and Holtgrewe, M. and Rahmann, S. and Nahnsen, S. and K{\"o}ster, J.},
  title = {Sustainable data analysis with {Snakemake}},
  journal = {F1000Research},
  volume = {10}, pages = {33}, year = {2021}
}"""
_ENTRY_START = r"@\w+\s*\{\s*([^,\s]+)\s*,"


def bibliography(manifest: Manifest) -> str:
    """Each entry once. A citation that isn't BibTeX becomes a comment."""
    citations = [
        SVMBENCH.format(version=manifest.versions["svmbench"]),
        SNAKEMAKE,
        *(solver.citation for solver in manifest.solvers.values()),
        *(dataset.summary.get("citation") for dataset in manifest.datasets.values()),
    ]
    entries: dict[str, str] = {}
    for citation in filter(None, citations):
        for part in filter(None, map(str.strip, re.split(r"(?m)^\s*(?=@\w+\s*\{)", citation))):
            if key := re.match(_ENTRY_START, part):
                entries.setdefault(key[1], part)
            else:  # BibTeX starts an entry at any @, even in a comment
                entries[part] = "% " + " ".join(part.replace("@", " at ").split())
    return "\n\n".join(entries.values())


def marks(citation: str | None) -> str:
    """How the methods paragraph refers to a citation's entries."""
    keys = re.findall(_ENTRY_START, citation or "")
    return f" [{', '.join(keys)}]" if keys else ""
