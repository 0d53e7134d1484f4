"""A fixed sparse matrix times a dense one."""

from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A CSR matrix's row offsets, columns and values.
Rows = tuple[Tensor, Tensor, Tensor]


def rows_of(matrix: csr_array) -> Rows:
    index = np.int32 if matrix.nnz < 2**31 else np.int64
    return (
        torch.from_numpy(matrix.indptr.astype(index, copy=False)),
        torch.from_numpy(matrix.indices.astype(index, copy=False)),
        torch.from_numpy(matrix.data.astype(np.float32, copy=False)),
    )


def multiply(rows: Rows, x: Tensor) -> Tensor:
    """On a CPU, several times as fast as torch's sparse product. It has no second derivative."""
    offsets, columns, values = rows
    return F.embedding_bag(
        columns,
        x.contiguous(),
        offsets,
        mode="sum",
        per_sample_weights=values.to(x.dtype),
        include_last_offset=True,
    )
