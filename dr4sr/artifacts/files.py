"""Weights are safetensors, tables are Parquet and the rest is JSON. Nothing is pickled."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from dr4sr.errors import UserError
from dr4sr.ranks import rank

if TYPE_CHECKING:
    import pyarrow as pa
    from torch import Tensor

# Of a run's records and manifests.
FORMAT = 2
_COMPLEX = "#complex"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Replace `path` in one step, so that a crash or a full disk leaves the old file."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    if rank() == 0:
        with replacing(path) as file:
            file.write(content)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. Finished work is kept, so put that "
            "right and give the same command again."
        ) from None


def damaged(path: Path, cause: object) -> UserError:
    return UserError(
        f"{path} is damaged ({cause}). Restore it, or delete it and give the command that made it."
    )


def check_format(path: Path, version: object, newest: int = FORMAT) -> None:
    if version not in range(1, newest + 1):
        raise UserError(f"{path} has format {version}, and this dr4sr reads {newest}. Upgrade it.")


def as_json(value: Any) -> Any:
    """Dataclasses and tuples as they come back from a file, with their keys sorted."""
    return json.loads(json.dumps(value, sort_keys=True, default=asdict))


def checksum(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(dict(content)).encode()).hexdigest()[:16]


def write_json(path: Path, content: Mapping[str, Any], version: int = FORMAT) -> None:
    whole = {"format": version, "checksum": checksum(content), **content}
    write_bytes(path, json.dumps(whole, indent=1).encode())


def read_json(path: Path) -> dict[str, Any]:
    return read_versioned(path)[1]


def read_versioned(path: Path) -> tuple[int, dict[str, Any]]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = content.pop("format")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(path, error) from None
    check_format(path, version)
    stated = content.pop("checksum", None)
    if stated not in (None, checksum(content)):
        raise damaged(path, "it does not match its checksum; after an edit, remove that line")
    return version, content


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    import torch
    from safetensors.torch import save

    # Complex numbers are kept as pairs, which any release of safetensors can hold.
    pairs = {key + _COMPLEX: torch.view_as_real(x) for key, x in tensors.items() if x.is_complex()}
    tensors = {key: x for key, x in tensors.items() if not x.is_complex()} | pairs
    # Safetensors refuses tensors that share memory, as tied weights do.
    owners = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    apart = {
        key: tensor.detach()
        .to("cpu", copy=owners[tensor.untyped_storage().data_ptr()] > 1)
        .contiguous()
        for key, tensor in tensors.items()
    }
    write_bytes(path, save(apart))


def read_tensors(path: Path) -> dict[str, Tensor]:
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        tensors = load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise damaged(path, error) from None
    return {
        key.removesuffix(_COMPLEX): torch.view_as_complex(x) if key.endswith(_COMPLEX) else x
        for key, x in tensors.items()
    }


def write_table(path: Path, table: pa.Table) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    write_bytes(path, memoryview(sink.getvalue()))


def read_table(path: Path) -> pa.Table:
    import pyarrow.parquet as pq

    return pq.ParquetFile(path).read()
