"""Re-ranking by greedy MAP under a fixed kernel. The strength is 1 − θ."""

import torch
from torch import Tensor

from dr4sr.dpp.greedy import greedy_map, user_groups
from dr4sr.dpp.kernels import (
    Kernel,
    Rbf,
    ShiftedCosine,
    clip_eigenvalues,
    restrict,
    similarity_matrix,
)
from dr4sr.dpp.shortlist import greedy_map_features
from dr4sr.rerank.base import Reranker


class Dpp(Reranker):
    """Similarity is (1 + cosine) / 2 (Chen et al., NeurIPS 2018)."""

    @property
    def kernel(self) -> Kernel:
        return ShiftedCosine()

    def order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        theta, window = 1 - self.strength, self.config.window
        return greedy_map_features(
            relevance, candidates, self.features, self.kernel, k, theta, window
        )


class RbfDpp(Dpp):
    """YouTube's simple kernel (Wilhelm et al., CIKM 2018), with `alpha` and `sigma`."""

    @property
    def kernel(self) -> Kernel:
        return Rbf(self.config.alpha, self.config.sigma)

    def order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        if self.config.alpha <= 1:
            return super().order(candidates, relevance, k)
        theta, window = 1 - self.strength, self.config.window
        lists = []
        all_users = torch.arange(len(candidates), device=candidates.device)
        for users in user_groups(all_users, candidates.shape[1] ** 2):
            matrix = similarity_matrix(self.features[candidates[users]], self.kernel)
            matrix = clip_eigenvalues(restrict(matrix, relevance[users].isfinite()))
            # Clipping lifts the diagonal most for common items, which would pass for relevance.
            scale = matrix.diagonal(dim1=1, dim2=2).rsqrt()
            matrix = matrix * scale[:, :, None] * scale[:, None, :]
            matrix.diagonal(dim1=1, dim2=2).fill_(1)
            lists.append(greedy_map(relevance[users], matrix, k, theta, window))
        return torch.cat(lists)
