"""Low-rank factors of a count table, which smooth it where counts are few."""

import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor

from dr4sr.nn.sparse import multiply, rows_of


def factorise(table: csr_array, rank: int) -> tuple[Tensor, Tensor]:
    """Unit vectors for the rows and for the columns, from two rounds of subspace iteration."""
    rows, columns = rows_of(table), rows_of(csr_array(table.T))
    basis = torch.randn(table.shape[1], rank, generator=torch.Generator().manual_seed(0))
    for _ in range(2):
        basis = torch.linalg.qr(multiply(columns, multiply(rows, basis)))[0]
    # An item without a count has only rounding errors, which must not become a direction.
    return F.normalize(multiply(rows, basis), eps=1e-4), F.normalize(basis, eps=1e-4)
