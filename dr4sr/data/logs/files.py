"""Files on disk: compression, encoding, and the ways in which reading fails."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa

from dr4sr.data.logs.table import SAMPLE_ROWS
from dr4sr.errors import UserError

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".json", ".jsonl", ".ndjson")
_UNSUPPORTED = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".xz"), "Unpack it first."),
    **dict.fromkeys((".pkl", ".pickle", ".pt", ".pth", ".npy"), "Save it as Parquet or CSV."),
}


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    def __post_init__(self) -> None:
        if remedy := _UNSUPPORTED.get(self.path.suffix.lower()):
            raise UserError(f"Cannot read a {self.path.suffix} file such as {self.path}. {remedy}")
        if not self.path.is_file():
            raise UserError(f"{self.path} is missing or is not a regular file.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise UserError(f"Unknown data.encoding {self.encoding!r}.") from None

    def text(self) -> io.TextIOWrapper:
        stream = pa.input_stream(self.path, compression=_COMPRESSIONS.get(self.path.suffix.lower()))
        is_utf8 = self.encoding.lower() in ("utf-8", "utf8")
        return io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else self.encoding)

    def head(self) -> list[str]:
        with self.text() as lines:
            return list(islice(lines, SAMPLE_ROWS))


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn the ways in which a file can be unreadable into messages."""
    try:
        yield
    except UnicodeError as error:
        raise UserError(
            f"{name} is not text in the expected encoding ({error}). Save it as UTF-8, or name "
            "its encoding, as in --set data.encoding=cp1252 or utf-16."
        ) from error
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"Cannot read {name}: {error}") from error
