"""Weights are safetensors, tables are Parquet and the rest is JSON. Nothing is pickled."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from dr4sr.errors import UserError
from dr4sr.ranks import rank

if TYPE_CHECKING:
    import pyarrow as pa
    from torch import Tensor

FORMAT = 1


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Replace `path` in one step, so that a crash or a full disk leaves the old file."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise unwritable(path, error) from None
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    if rank() == 0:
        with replacing(path) as file:
            file.write(content)


def unwritable(path: Path, error: OSError) -> UserError:
    return UserError(
        f"Cannot write {path}: {error.strerror or error}. Finished work is kept, so put that "
        "right and give the same command again."
    )


def damaged(path: Path, cause: object) -> UserError:
    return UserError(
        f"{path} is damaged ({cause}). Restore it, or delete it and give the command that made it."
    )


def check_format(path: Path, version: object) -> None:
    if version != FORMAT:
        raise UserError(f"{path} has format {version}, and this dr4sr reads {FORMAT}. Upgrade it.")


def checksum(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(dict(content)).encode()).hexdigest()[:16]


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    whole = {"format": FORMAT, "checksum": checksum(content), **content}
    write_bytes(path, json.dumps(whole, indent=1).encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = content.pop("format")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(path, error) from None
    check_format(path, version)
    stated = content.pop("checksum", None)
    if stated not in (None, checksum(content)):
        raise damaged(path, "it does not match its checksum; after an edit, remove that line")
    return content


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    from safetensors.torch import save

    # Safetensors refuses tensors that share memory, as tied weights do.
    owners = Counter(one.untyped_storage().data_ptr() for one in tensors.values())
    apart = {
        key: one.detach().to("cpu", copy=owners[one.untyped_storage().data_ptr()] > 1).contiguous()
        for key, one in tensors.items()
    }
    write_bytes(path, save(apart))


def read_tensors(path: Path) -> dict[str, Tensor]:
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        return load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise damaged(path, error) from None


def write_table(path: Path, table: pa.Table) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    write_bytes(path, memoryview(sink.getvalue()))


def read_table(path: Path) -> pa.Table:
    import pyarrow.parquet as pq

    return pq.ParquetFile(path).read()
