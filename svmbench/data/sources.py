"""Finding a dataset's files: on disk, or downloaded once from a URL, the LIBSVM collection or OpenML."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svmbench.data import limits
from svmbench.data.catalogue import LIBSVM_SETS, Credit, LibsvmSet
from svmbench.data.readers.files import DataFile
from svmbench.data.spec import DatasetSpec, file_name, is_url, local_path, without_secrets
from svmbench.errors import InputError

LIBSVM_URL = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets"
OPENML_URL = "https://www.openml.org"


@dataclass(frozen=True)
class DatasetFiles:
    files: list[DataFile]  # the training file, then the test file if there is one
    spec: DatasetSpec  # with whatever the collection says about reading them
    credit: Credit


def locate(spec: DatasetSpec) -> DatasetFiles:
    """The dataset's files on this machine, downloaded if they are not in the cache yet."""
    collection, _, name = (spec.source or "").partition(":")
    if spec.path is not None:
        source = DatasetFiles([_file_at(spec.path, spec.sha256)], spec, Credit())
    elif collection == "libsvm":
        source = _from_libsvm(name, spec)
    else:
        source = _from_openml(name, spec)
    if spec.test_path is None:
        return source
    return DatasetFiles([*source.files, _file_at(spec.test_path, spec.test_sha256)], source.spec, source.credit)


def _file_at(location: str, sha256: str | None) -> DataFile:
    name = file_name(location)
    if is_url(location):
        folder = hashlib.sha256(location.encode()).hexdigest()[:16]
        return DataFile(download(location, f"urls/{folder}/{name}", sha256), name)
    path = local_path(location)
    if not path.is_file():
        raise InputError(f"{location} is not a file." if path.exists() else f"There is no file {location}.")
    if sha256 is not None:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != sha256.lower():
            raise InputError(f"The SHA-256 hash of {location} is {found}, not {sha256}.")
    return DataFile(path, name)


def _from_libsvm(name: str, spec: DatasetSpec) -> DatasetFiles:
    entry = LIBSVM_SETS.get(name, LibsvmSet(name))
    base = os.environ.get("SVMBENCH_LIBSVM_URL", LIBSVM_URL).rstrip("/")
    wanted = [(entry.path, spec.sha256)]
    if entry.test_path and spec.test_path is None:
        wanted.append((entry.test_path, spec.test_sha256))
    files = [DataFile(download(f"{base}/{path}", f"libsvm/{path}", sha256), file_name(path)) for path, sha256 in wanted]
    credit = "; ".join(filter(None, [entry.creators, "LIBSVM collection (C.-C. Chang, C.-J. Lin)"]))
    return DatasetFiles(files, spec, Credit(credit))


def _from_openml(number: str, spec: DatasetSpec) -> DatasetFiles:
    base = os.environ.get("SVMBENCH_OPENML_URL", OPENML_URL).rstrip("/")
    about = _read_description(download(f"{base}/api/v1/json/data/{number}", f"openml/{number}.json"))
    published_hash = f"md5:{about['md5_checksum']}" if "md5_checksum" in about else None
    path = download(about["url"], f"openml/{number}.arff", spec.sha256 or published_hash)
    ignored = _as_list(about.get("ignore_attribute")) + _as_list(about.get("row_id_attribute"))
    settings = {
        "label": spec.label or about.get("default_target_attribute"),
        "drop": (
            *spec.drop,
            *(name for name in ignored if name not in (*spec.keep, spec.groups, spec.label)),
        ),
    }
    creators = ", ".join(_as_list(about.get("creator")))
    credit = "; ".join(filter(None, [creators, f"OpenML dataset {number} ({about.get('name', 'unnamed')})"]))
    return DatasetFiles([DataFile(path, path.name)], spec.model_copy(update=settings), Credit(credit))


def _read_description(path: Path) -> dict[str, Any]:
    try:
        about = json.loads(path.read_bytes())["data_set_description"]
        if is_url(about["url"]):
            return about
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path} is not OpenML's description of a dataset. Delete it to download it again.")


def _as_list(value: str | list[str] | None) -> list[str]:
    """OpenML writes a list of one as a plain string."""
    return [value] if isinstance(value, str) else value or []


RETRIES = 2
TIMEOUT_SECONDS = 30
CHUNK_BYTES = 1 << 16


class _TooLarge(Exception):
    """Not a ValueError, which pooch would answer with another attempt."""


def download(url: str, name: str, checksum: str | None = None) -> Path:
    """The file `name` in the cache, fetched from `url` unless it is there with the right checksum."""
    import pooch
    import requests

    cache = pooch.create(
        path=os.path.expanduser(os.environ.get("SVMBENCH_DATA") or pooch.os_cache("svmbench")),
        base_url="",
        registry={name: checksum},
        urls={name: url},
        retry_if_failed=RETRIES,
    )
    (cache.abspath / name).parent.mkdir(parents=True, exist_ok=True)  # in pooch, parallel jobs would race for it
    pooch.get_logger().setLevel("WARNING")  # it would log the whole URL, with any token in it
    try:
        return Path(cache.fetch(name, downloader=_fetch))
    except _TooLarge:
        raise InputError(
            f"{file_name(url)} has more than {limits.MAX_FILE_BYTES:,} bytes, which is the limit."
        ) from None
    except requests.HTTPError as error:
        cause = str(error)
    except requests.exceptions.ChunkedEncodingError:
        cause = "the reply was cut short"
    except requests.RequestException as error:
        cause = f"the server could not be reached ({type(error).__name__})"
    except ValueError:
        cause = f"what arrived does not have the expected hash {checksum}, and was discarded"
    raise InputError(
        f"Could not download {without_secrets(url)} in {RETRIES + 1} attempts: {cause}. "
        f"If you can get the file another way, save it as {cache.abspath / name} "
        "(SVMBENCH_DATA sets the cache folder)."
    )


def _fetch(url: str, target: str, cache: object) -> None:
    """One attempt. pooch checks the hash, retries, and moves the file into the cache once it is whole."""
    import requests
    from tqdm import tqdm

    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as reply, open(target, "wb") as file:
        if not reply.ok:  # raise_for_status would quote the whole URL
            raise requests.HTTPError(f"the server answered {reply.status_code} {reply.reason}")
        size = int(reply.headers.get("Content-Length", 0))
        with tqdm(desc=file_name(url), total=size or None, unit="B", unit_scale=True) as progress:
            for chunk in reply.iter_content(CHUNK_BYTES):
                if max(size, file.tell()) > limits.MAX_FILE_BYTES:
                    raise _TooLarge
                progress.update(file.write(chunk))
