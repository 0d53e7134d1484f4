"""Fetch one file, so that it appears whole and checked or not at all."""

import hashlib
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from dr4sr.errors import UserError
from dr4sr.progress import say

_TIMEOUT_SECONDS = 30
_MAX_BYTES = 64 * 2**20


def matches(path: Path, sha256: str) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def download(url: str, sha256: str, target: Path) -> None:
    remedy = f"Try again, or put {target.name} in a folder and set DR4SR_DATA to that folder."
    say(f"Downloading {url}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as folder:
            partial = Path(folder, target.name)
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                partial.write_bytes(response.read(_MAX_BYTES))
            if not matches(partial, sha256):
                raise UserError(f"What came from {url} has the wrong checksum. {remedy}")
            partial.replace(target)
    except (OSError, HTTPException) as error:
        raise UserError(f"Could not download {url} to {target}: {error}. {remedy}") from error
