"""Downloading a file once, into a cache."""

import os
from pathlib import Path

from svmbench.data import limits
from svmbench.data.spec import file_name, without_secrets
from svmbench.errors import InputError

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
