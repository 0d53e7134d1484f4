"""Re-rankers by name."""

from typing import get_args

from torch import Tensor, nn

from dr4sr.config.diversity import Method, RerankConfig
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError, unknown
from dr4sr.rerank.base import Reranker
from dr4sr.rerank.cover import CoverDpp
from dr4sr.rerank.deep_kernel import DeepDpp, DeepKernel
from dr4sr.rerank.dpp import Dpp, RbfDpp
from dr4sr.rerank.dppnet import DppNet, DppNetReranker
from dr4sr.rerank.mmr import MaxMmr, Mmr

FIXED: dict[str, type[Reranker]] = {"mmr": Mmr, "mmr-max": MaxMmr, "dpp": Dpp, "dpp-rbf": RbfDpp}
# The network that each learned method needs.
LEARNED: dict[str, type[nn.Module]] = {"dpp-deep": DeepKernel, "dppnet": DppNet}
METHODS: tuple[str, ...] = get_args(Method)


def build_reranker(
    method: str,
    features: Tensor,
    config: RerankConfig,
    network: nn.Module | None = None,
    categories: Sequences | None = None,
) -> Reranker:
    """A re-ranker over `item_features`. A method in `LEARNED` needs its trained network."""
    if method not in METHODS:
        raise unknown("diversity method", method, METHODS)
    if method in FIXED:
        return FIXED[method](features, config)
    if method == "dpp-cover":
        if categories is None:
            raise UserError("These items have no categories, which `dpp-cover` needs. Use `dpp`.")
        return CoverDpp(features, config, categories=categories)
    if method == "dpp-deep" and isinstance(network, DeepKernel):
        return DeepDpp(features, config, network=network)
    if method == "dppnet" and isinstance(network, DppNet):
        return DppNetReranker(features, config, network=network)
    raise UserError(f"The method {method!r} needs a trained {LEARNED[method].__name__}.")
