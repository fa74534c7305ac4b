"""One zip file to deposit: a project folder that verifies, and runs again, wherever it is unpacked."""

import hashlib
import io
import os
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from svmbench.audit.replay import Replay
from svmbench.errors import InputError
from svmbench.experiment.fingerprints import PACKAGE
from svmbench.experiment.records import Results
from svmbench.experiment.records.checksums import MANIFEST, files_of
from svmbench.experiment.records.manifest import Manifest
from svmbench.files import atomic, file_hash

# As shipped, since the user's own may name an account, a folder or other work.
PROJECT_FILES = ("Snakefile", "profiles/default/config.yaml")
README = """# {name}

Experiment {experiment_id}, measured with svmbench {version}. The report is `reports/{name}/index.html`.

`{wheel}` holds the very code that measured it. With Python {python}, install that and the
libraries of the run, and then recompute every certificate and accuracy:

    pip install -r requirements.txt ./{wheel}
    svmbench verify "results/{name}"

`snakemake --cores 8` measures everything again, in place of these results.
"""
LEFT_OUT = """
These data files are not included. Put them at these paths, or give their folder to `svmbench verify --data`.
Their SHA-256 hashes are in `results/{name}/manifest.json`.

{files}
"""


def require_own_archive(target: Path, name: str) -> None:
    if is_zipfile(target):
        with ZipFile(target) as archive:
            if f"{name}/results/{name}/{MANIFEST}" in archive.namelist():
                return
    if os.path.lexists(target):
        raise InputError(f"{target} was not written by svmbench, and the archive would replace it. Move it away.")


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
        **{f"results/{name}/{file}": results_folder / file for file in files_of(manifest.format_version)},
        **{
            f"reports/{name}/{file.relative_to(report_folder).as_posix()}": file
            for file in sorted(report_folder.rglob("[!.]*"))
            if file.is_file()
        },
        **_unchanged(replay, plugins | (data if with_data else {})),
    }
    texts: dict[str, str | bytes] = {
        _wheel_name(): _wheel(),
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
    versions = {"version": manifest.versions["svmbench"], "python": manifest.versions["python"]}
    text = README.format(name=manifest.name, experiment_id=manifest.experiment_id, wheel=_wheel_name(), **versions)
    listed = "\n".join(f"    {path}" for path in left_out)
    return text + (LEFT_OUT.format(name=manifest.name, files=listed) if left_out else "")


def _wheel_name() -> str:
    return f"svmbench-{metadata.version('svmbench')}-py3-none-any.whl"


def _wheel() -> bytes:
    """The installed svmbench, packed again. A version number would not tell one commit, or an edit, from another."""
    installed = metadata.distribution("svmbench")
    info = f"svmbench-{installed.version}.dist-info"
    sources = (file for file in sorted(PACKAGE.rglob("*")) if file.is_file() and "__pycache__" not in file.parts)
    files = {file.relative_to(PACKAGE.parent).as_posix(): file.read_bytes() for file in sources}
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    hashes = {name: urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=") for name, data in files.items()}
    record = [f"{name},sha256={hashes[name].decode()},{len(data)}" for name, data in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()
    with ZipFile(packed := io.BytesIO(), "w", ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return packed.getvalue()


def pinned_requirements(manifest: Manifest) -> str:
    """The versions that the run recorded, and for all that those need, the versions installed now."""
    recorded = {canonicalize_name(name): found for name, found in manifest.versions.items()}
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
