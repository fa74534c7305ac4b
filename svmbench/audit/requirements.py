"""A requirements.txt that rebuilds the environment of a run."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from svmbench.experiment.records.manifest import Manifest


def pinned_requirements(manifest: Manifest) -> str:
    """The versions that the run recorded, and for all that those need, the versions installed now."""
    # A library that was upgraded between jobs has several versions, the latest last.
    recorded = {canonicalize_name(name): found.split(", ")[-1] for name, found in manifest.versions.items()}
    python, svmbench = recorded.pop(canonicalize_name("python")), recorded[canonicalize_name("svmbench")]
    pins = _installed_closure(recorded) | {str(name): version for name, version in recorded.items()}
    lines = [f"{name}=={version}" for name, version in sorted(pins.items()) if name != "svmbench"]
    return "\n".join([f"# For Python {python}, with svmbench {svmbench}.", *lines, ""])


def _installed_closure(names: Iterable[str]) -> dict[str, str]:
    versions, seen = {}, set()
    wanted = [(name, "") for name in names]
    while wanted:
        if (item := wanted.pop()) in seen:
            continue
        seen.add(item)
        name, extra = item
        try:
            distribution = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue
        versions[name] = distribution.version
        for needed in map(Requirement, distribution.requires or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                wanted += [(canonicalize_name(needed.name), extra) for extra in ("", *needed.extras)]
    return versions
