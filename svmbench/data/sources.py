"""Finding a dataset's files: on disk, or downloaded once from a URL, a public collection or OpenML."""

import hashlib
import json
import os
import re
import ssl
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from svmbench.data import limits
from svmbench.data.catalogue import COLLECTIONS, Credit, PublicSet, public_set
from svmbench.data.dataset import Levels, Samples
from svmbench.data.readers import WEB_PAGE, read_samples
from svmbench.data.readers.files import DataFile, signature
from svmbench.data.spec import READER_SETTINGS, DatasetSpec, file_name, is_url, local_path, without_secrets
from svmbench.errors import InputError
from svmbench.files import file_hash
from svmbench.text import listed, quoted

OPENML_URL = "https://www.openml.org"
RETRIES = 2
TIMEOUT_SECONDS = 30
CHUNK_BYTES = 1 << 16
TRY_LATER = (408, 429)  # the only errors of a request that another attempt can mend


@dataclass(frozen=True)
class DatasetFiles:
    files: list[DataFile]  # the training file, then the test file if there is one
    spec: DatasetSpec  # with whatever the collection says about reading them
    credit: Credit
    published: PublicSet | None = None
    notes: tuple[str, ...] = ()

    def read(self) -> Samples:
        """The samples, once they have been compared with what the catalogue knows."""
        entry, spec = self.published, self.spec
        samples = read_samples(self.files, spec)
        if entry is None or spec.sha256:
            return samples.noting(*self.notes)
        files = self.files[: 2 if entry.test_path and not spec.test_path else 1]
        facts = {"training rows": (samples.train_rows, entry.rows)}
        if len(files) == 2:
            facts["test rows"] = (samples.test_rows, entry.test_rows)
        # Other settings can change what is read, and a test file of the user's can be wider.
        if spec.label == entry.label and not spec.model_dump(
            include={*READER_SETTINGS, "test_path"} - {"label"}, exclude_defaults=True
        ):
            features = samples.numbers.shape[1] + len(samples.categories) + len(samples.dropped)
            # LIBSVM's format does not show the last features if they are zero in every row.
            unseen = samples.schema.first_index is not None and 0.9 * entry.features <= features < entry.features
            facts["features"] = (entry.features if unseen else features, entry.features)
            if entry.classes and isinstance(samples.labels, Levels):
                facts["classes"] = (len(samples.labels.names), entry.classes)
        supplied = [file for file in files if not _was_downloaded(file.path)]
        for what, (found, expected) in facts.items():
            if found != expected:
                wrong = files[-1:] if what == "test rows" else files[:1] if what == "training rows" else files
                raise InputError(f"It has {found:,} {what}, but {spec.source} has {expected:,}. {_discard(wrong)}")
        if not supplied:
            return samples
        return samples.noting(
            f"Read from a supplied copy of {listed([file.name for file in supplied])}, which could not be compared "
            f"with the original. It agrees with the catalogue in the number of {', '.join(facts)}."
        )


def locate(spec: DatasetSpec) -> DatasetFiles:
    """The dataset's files on this machine, downloaded if they are not in the cache yet."""
    collection, _, name = (spec.source or "").partition(":")
    if spec.path is not None:
        found = DatasetFiles([_file_at(spec.path, spec.sha256)], spec, Credit())
    elif collection == "openml":
        found = _from_openml(name, spec)
    else:
        found = _from_collection(collection, name, spec)
    if spec.test_path is None:
        return found
    return replace(found, files=[*found.files, _file_at(spec.test_path, spec.test_sha256)])


def _file_at(location: str, sha256: str | None) -> DataFile:
    name = file_name(location)
    if is_url(location):
        folder = hashlib.sha256(location.encode()).hexdigest()[:16]
        return DataFile(download(location, f"urls/{folder}/{name}", sha256), name)
    path = local_path(location)
    if not path.is_file():
        raise InputError(f"{location} is not a file." if path.exists() else f"There is no file {location}.")
    if sha256 is not None and (found := file_hash(path)) != sha256.lower():
        raise InputError(f"The SHA-256 hash of {location} is {found}, not {sha256}.")
    return DataFile(path, name)


def _from_collection(collection: str, name: str, spec: DatasetSpec) -> DatasetFiles:
    entry = public_set(f"{collection}:{name}")
    base, keepers = COLLECTIONS.get(collection, ("", None))
    base = os.environ.get(f"SVMBENCH_{collection.upper()}_URL", base).rstrip("/")
    wanted = [(entry.path if entry else name, spec.sha256)]
    if entry and entry.test_path and spec.test_path is None:
        wanted.append((entry.test_path, spec.test_sha256))
    files = []
    for path, sha256 in wanted:
        cached = f"{collection}/{path}"
        if url := f"{base}/{path}" if base else entry and entry.url:
            files.append(DataFile(download(url, cached, sha256), file_name(path)))
        elif (supplied := _cache() / cached).exists():
            files.append(_file_at(str(supplied), sha256))
        else:
            raise InputError(f"svmbench knows no lasting address for {spec.source}. {_supply_it(cached)}")
    credit = "; ".join(filter(None, [entry.creators if entry else None, keepers]))
    label = spec.label or (entry.label if entry else None)
    return DatasetFiles(files, spec.model_copy(update={"label": label}), Credit(credit), entry)


def _from_openml(number: str, spec: DatasetSpec) -> DatasetFiles:
    mirror = os.environ.get("SVMBENCH_OPENML_URL", "").rstrip("/")
    about = _read_description(download(f"{mirror or OPENML_URL}/api/v1/json/data/{number}", f"openml/{number}.json"))
    targets = [name.strip() for name in about.get("default_target_attribute", "").split(",") if name.strip()]
    if spec.label is None and len(targets) > 1:
        raise InputError(f"OpenML gives it several targets, {listed(targets, 10)}. Name one of them as the `label`.")
    url = about["url"]
    if mirror and not url.startswith(f"{mirror}/"):  # a mirror serves OpenML's description, with OpenML's address
        url = mirror + urlsplit(url)._replace(scheme="", netloc="").geturl()
    published_hash = f"md5:{about['md5_checksum']}" if "md5_checksum" in about else None
    path = download(url, f"openml/{number}.arff", spec.sha256 or published_hash)
    label = spec.label or next(iter(targets), None)
    ignored = [*_as_list(about.get("ignore_attribute")), *_as_list(about.get("row_id_attribute"))]
    ignored += targets if len(targets) > 1 else []
    drop = (*spec.drop, *(name for name in ignored if name not in (*spec.keep, spec.groups, label)))
    creators = ", ".join(_as_list(about.get("creator")))
    credit = "; ".join(filter(None, [creators, f"OpenML dataset {number} ({about.get('name', 'unnamed')})"]))
    notes = [f"OpenML's {kind} for this dataset: {about[kind]}" for kind in ("error", "warning") if kind in about]
    if (status := about.get("status", "active")) != "active":
        notes.append(f"On OpenML this dataset is {quoted(status)}, not active, so faults may have been found in it.")
    spec = spec.model_copy(update={"label": label, "drop": drop})
    return DatasetFiles([DataFile(path, path.name)], spec, Credit(credit), notes=tuple(notes))


def _read_description(path: Path) -> dict[str, Any]:
    try:
        about = json.loads(path.read_bytes())["data_set_description"]
        if is_url(about["url"]):
            return about
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise InputError(f"It is not OpenML's description of a dataset. {_discard([DataFile(path, path.name)])}")


def _as_list(value: str | list[str] | None) -> list[str]:
    """OpenML writes a list of one as a plain string."""
    return [value] if isinstance(value, str) else value or []


class _Hopeless(Exception):
    """A failure that another attempt would repeat. It is no ValueError, which pooch would answer with one."""


def download(url: str, name: str, checksum: str | None = None) -> Path:
    """The file `name` in the cache, fetched from `url` unless it is there with the right checksum."""
    import pooch
    import requests

    cache = pooch.create(_cache(), base_url="", registry={name: checksum}, urls={name: url}, retry_if_failed=RETRIES)
    path = cache.abspath / name
    path.parent.mkdir(parents=True, exist_ok=True)  # in pooch, parallel jobs would race for it
    pooch.get_logger().setLevel("WARNING")  # it would log the whole URL, with any token in it
    is_new, attempts = not path.exists(), f" in {RETRIES + 1} attempts"
    if not is_new and _is_web_page(signature(path)):
        raise InputError(f"{path} is a web page, not data. Delete it to download the file again.")
    try:
        cache.fetch(name, downloader=_fetch)
    except _Hopeless as error:
        cause, attempts = str(error), ""
    except requests.HTTPError as error:
        cause = str(error)
    except requests.exceptions.ChunkedEncodingError:
        cause = "the reply was cut short"
    except requests.RequestException as error:
        cause = f"the server could not be reached ({type(error).__name__})"
    except ValueError:
        cause = f"what arrived does not have the expected hash {checksum}, and was discarded"
    else:
        if is_new:
            _receipt(path).write_text(str(path.stat().st_mtime_ns))
        return path
    raise InputError(f"Could not download {without_secrets(url)}{attempts}: {cause}. {_supply_it(name)}")


def _fetch(url: str, target: str, cache: object) -> None:
    """One attempt. pooch checks the hash, retries, and moves the file into the cache once it is whole."""
    import requests
    from tqdm import tqdm

    try:
        reply = requests.get(url, stream=True, timeout=TIMEOUT_SECONDS)
    except requests.exceptions.SSLError as error:
        if cause := _certificate_fault(error):
            raise _Hopeless(cause) from None
        raise
    with reply, open(target, "wb") as file:
        if not reply.ok:  # raise_for_status would quote the whole URL
            failure = requests.HTTPError if reply.status_code >= 500 or reply.status_code in TRY_LATER else _Hopeless
            raise failure(f"the server answered {reply.status_code} {_reason(reply)}")
        size = int(reply.headers.get("Content-Length", 0))
        with tqdm(desc=file_name(url), total=size or None, unit="B", unit_scale=True) as progress:
            for chunk in reply.iter_content(CHUNK_BYTES):
                if max(size, file.tell()) > limits.MAX_FILE_BYTES:
                    raise _Hopeless(f"it has more than {limits.MAX_FILE_BYTES:,} bytes, which is the limit")
                progress.update(file.write(chunk))
    if _is_web_page(signature(Path(target))):
        raise _Hopeless("the server sent a web page, not data. It may ask for a login, or describe the file")


def _is_web_page(start: bytes) -> bool:
    return WEB_PAGE.match(start.decode(errors="replace")) is not None


def _reason(reply: Any) -> str:
    """OpenML answers 412 to every request that it refuses, and says why in JSON."""
    try:
        error = json.loads(next(reply.iter_content(CHUNK_BYTES), b""))["error"] if reply.status_code == 412 else {}
        return f"with error {error['code']}, {quoted(error['message'])}"
    except (KeyError, TypeError, ValueError):
        return str(reply.reason)


def _certificate_fault(error: BaseException | None) -> str | None:
    """requests and urllib3 each wrap the error that says why."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    if error is None:
        return None
    cause = f"the server's certificate was refused ({error.verify_message.rstrip('.')})"
    if re.search("key identifier|key usage|not marked critical", cause, re.IGNORECASE):
        return (
            f"{cause}. Python 3.13 and later refuse such a certificate even from an authority that you trust, which "
            "is often a company's proxy. Ask for the certificate to be issued anew, or download with Python 3.12"
        )
    return f"{cause}. If your network has its own certificate authority, name its file in REQUESTS_CA_BUNDLE"


def _cache() -> Path:
    import pooch

    return Path(os.path.expanduser(os.environ.get("SVMBENCH_DATA") or pooch.os_cache("svmbench")))


def _supply_it(name: str) -> str:
    return f"If you can get the file another way, save it as {_cache() / name} (SVMBENCH_DATA sets the cache folder)."


def _receipt(path: Path) -> Path:
    """It holds a download's time of change, which a copy that the user supplies in its place does not have."""
    return path.with_name(f".{path.name}.downloaded")


def _was_downloaded(path: Path) -> bool:
    return _receipt(path).exists() and _receipt(path).read_text() == str(path.stat().st_mtime_ns)


def _discard(files: list[DataFile]) -> str:
    """Remove wrong downloads, but never a file that the user supplied; and say what was done."""
    said = []
    for file in files:
        if _was_downloaded(file.path):
            file.path.unlink(missing_ok=True)
            _receipt(file.path).unlink(missing_ok=True)
            said.append(f"The download of {file.name} was discarded.")
        else:
            said.append(f"Replace or delete {file.path}.")
    return " ".join(said)
