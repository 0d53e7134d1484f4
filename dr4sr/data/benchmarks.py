"""The paper's four datasets: found in DR4SR_DATA or the cache, or else downloaded."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import yaml

from dr4sr.data.catalogue import ItemFacts
from dr4sr.data.download import download, matches
from dr4sr.data.log import Log
from dr4sr.errors import UserError

BENCHMARKS = ("toys", "beauty", "sports", "yelp")
SOURCE = (
    "https://raw.githubusercontent.com/RUCAIBox/CIKM2020-S3Rec/"
    "2a81540ae18615d88ef88227b0c066e5b74781e5/data"
)
CARDS = Path(__file__).parent / "cards"


@dataclass(frozen=True)
class File:
    name: str
    sha256: str


@dataclass(frozen=True)
class Card:
    title: str
    users: int
    items: int
    interactions: int
    log: File
    attributes: File


def card(name: str) -> Card:
    fields = yaml.safe_load((CARDS / f"{name}.yaml").read_text(encoding="utf-8"))
    return Card(**fields | {key: File(**fields[key]) for key in ("log", "attributes")})


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dr4sr"


def read_benchmark(name: str) -> tuple[Log, ItemFacts]:
    about = card(name)
    own_log = _in_data_folder(about.log)
    text = (own_log or _in_cache(about.log) or _fetch(about.log)).read_text(encoding="utf-8")
    log = Log.from_lines([line.split() for line in text.splitlines()])
    log = log.noting(f"{about.title}, 5-core, as prepared for S3-Rec: one user a line.")

    attributes = _in_data_folder(about.attributes) or _in_cache(about.attributes)
    if attributes is None and own_log:
        note = f"Items have no categories: DR4SR_DATA does not hold {about.attributes.name}."
        return log.noting(note), ItemFacts()
    by_item = json.loads((attributes or _fetch(about.attributes)).read_bytes())
    return log, ItemFacts(categories={item: list(map(str, ids)) for item, ids in by_item.items()})


def _in_data_folder(file: File) -> Path | None:
    folder = os.environ.get("DR4SR_DATA")
    if not folder or not (path := Path(folder).expanduser() / file.name).is_file():
        return None
    if not matches(path, file.sha256):
        raise UserError(
            f"{path} is not the benchmark's file: its checksum differs. Replace it with "
            f"{SOURCE}/{file.name}, or pass its path to use it as a log of your own."
        )
    return path


def _in_cache(file: File) -> Path | None:
    path = cache_folder() / file.name
    return path if path.is_file() and matches(path, file.sha256) else None


def _fetch(file: File) -> Path:
    path = cache_folder() / file.name
    download(f"{SOURCE}/{file.name}", file.sha256, path)
    return path
