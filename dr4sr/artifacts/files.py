"""Weights are safetensors, tables are Parquet and the rest is JSON. Nothing is pickled."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dr4sr.errors import UserError
from dr4sr.ranks import rank

if TYPE_CHECKING:
    import pyarrow as pa
    from torch import Tensor

FORMAT = 1


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """Replace `path` in one step, so that a crash or a full disk leaves the old file."""
    if rank() != 0:
        return
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Finished work is kept, so put that right "
            "and give the same command again."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def damaged(path: Path, cause: object) -> UserError:
    return UserError(
        f"{path} is damaged ({cause}). Restore it, or delete it and give the command that made it."
    )


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_bytes(path, json.dumps({"format": FORMAT, **content}, indent=1).encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = content.pop("format")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path, error) from None
    if version != FORMAT:
        raise UserError(f"{path} has format {version}, and this dr4sr reads {FORMAT}. Upgrade it.")
    return content


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    from safetensors.torch import save

    write_bytes(path, save({key: one.detach().cpu().contiguous() for key, one in tensors.items()}))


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
