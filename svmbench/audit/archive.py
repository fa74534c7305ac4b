"""One zip file to deposit: a project folder that verifies, and runs again, wherever it is unpacked."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

from svmbench.audit.replay import Replay
from svmbench.audit.requirements import pinned_requirements
from svmbench.errors import InputError
from svmbench.experiment.fingerprints import PACKAGE
from svmbench.experiment.records import Results
from svmbench.experiment.records.checksums import ARRAYS, CHECKSUMS, TABLES
from svmbench.experiment.records.manifest import Manifest
from svmbench.files import atomic, file_hash

# As shipped, since the user's own may name an account, a folder or other work.
PROJECT_FILES = ("Snakefile", "profiles/default/config.yaml")
README = """# {name}

Experiment {experiment_id}, measured with svmbench {version}. The report is `reports/{name}/index.html`.

Install svmbench and `requirements.txt`. Then, to recompute every certificate and accuracy:

    svmbench verify "results/{name}"

`snakemake --cores 8` measures everything again, in place of these results.
"""
LEFT_OUT = """
These data files are not included. Put them at these paths, or give their folder to `svmbench verify --data`.
Their SHA-256 hashes are in `results/{name}/manifest.json`.

{files}
"""


def write_archive(results_folder: Path, report_folder: Path, target: Path, with_data: bool) -> None:
    """Only what the manifest names goes in, and the user's data files only `with_data`."""
    replay = Replay(Results.open(results_folder))
    manifest = replay.results.manifest
    name = manifest.name
    data = {path: content for record in manifest.datasets.values() for path, content in record.files.items()}
    # A program from outside the project, such as one on PATH, is recorded but is not the user's to pass on.
    plugins = {
        path: content
        for path, content in manifest.plugins.items()
        if path.endswith(".py") or not path.startswith("external/")
    }
    files = {
        **{path: PACKAGE / "workflow/template" / path for path in PROJECT_FILES},
        **{f"results/{name}/{file}": results_folder / file for file in ("manifest.json", CHECKSUMS, *TABLES, *ARRAYS)},
        **{
            f"reports/{name}/{file.relative_to(report_folder).as_posix()}": file
            for file in sorted(report_folder.rglob("[!.]*"))
            if file.is_file()
        },
        **_unchanged(replay, plugins | (data if with_data else {})),
    }
    texts = {
        "README.md": _readme(manifest, left_out=[] if with_data else sorted(data)),
        "requirements.txt": pinned_requirements(manifest),
        "config/config.yaml": _config(manifest, plugins),
    }
    with atomic(target) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path, text in texts.items():
            archive.writestr(f"{name}/{path}", text)
        for path, file in files.items():
            archive.write(file, f"{name}/{path}")


def _unchanged(replay: Replay, hashes: Mapping[str, str]) -> dict[str, Path]:
    files = {path: Path(replay.locate(path)) for path in hashes}
    for path, file in files.items():
        if file_hash(file) != hashes[path]:
            raise InputError(f"{path} has changed since the run. Run the experiment again before archiving it.")
    return files


def _config(manifest: Manifest, plugins: Mapping[str, str]) -> str:
    """Without the plugins that the run didn't use, which are not in the archive."""
    used = [path for path in manifest.config["plugins"] if any(Path(at).is_relative_to(path) for at in plugins)]
    return yaml.safe_dump(manifest.config | {"plugins": used}, sort_keys=False, allow_unicode=True)


def _readme(manifest: Manifest, left_out: list[str]) -> str:
    text = README.format(
        name=manifest.name, experiment_id=manifest.experiment_id, version=manifest.versions["svmbench"]
    )
    listed = "\n".join(f"    {path}" for path in left_out)
    return text + (LEFT_OUT.format(name=manifest.name, files=listed) if left_out else "")
