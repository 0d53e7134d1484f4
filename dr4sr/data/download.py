"""Fetch one file, so that it appears whole and checked or not at all."""

import hashlib
import tempfile
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from time import sleep
from urllib.error import HTTPError
from urllib.request import urlopen

from dr4sr.errors import UserError
from dr4sr.progress import say

_TIMEOUT_SECONDS = 30
_MAX_BYTES = 64 * 2**20
_SECONDS_BEFORE_RETRY = (1, 4)
_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def matches(path: Path, sha256: str) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def download(url: str, sha256: str, target: Path) -> None:
    remedy = f"Try again, or put {target.name} in a folder and set DR4SR_DATA to that folder."
    say(f"Downloading {url}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as folder:
            partial = Path(folder, target.name)
            partial.write_bytes(_fetch_with_retries(url, sha256))
            partial.replace(target)
    except (OSError, HTTPException) as error:
        raise UserError(f"Could not download {url} to {target}: {error}. {remedy}") from error


def _fetch_with_retries(url: str, sha256: str) -> bytes:
    for seconds in _SECONDS_BEFORE_RETRY:
        try:
            return _fetch(url, sha256)
        except (OSError, HTTPException) as error:
            if (
                isinstance(error, HTTPError)
                and error.code < 500
                and error.code not in _PASSING_STATUSES
            ):
                raise
            say(f"That failed ({error}). Trying again in {seconds} s.")
            sleep(seconds)
    return _fetch(url, sha256)


def _fetch(url: str, sha256: str) -> bytes:
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        content: bytes = response.read(_MAX_BYTES)
    # A connection that drops part way raises nothing, and shows only here.
    if hashlib.sha256(content).hexdigest() != sha256:
        raise HTTPException("what came has the wrong checksum")
    return content
