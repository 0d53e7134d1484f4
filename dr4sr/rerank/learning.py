"""Training the networks of `dpp-deep` and `dppnet`."""

from pathlib import Path

import torch
from torch import Tensor, nn

from dr4sr.config.diversity import DiversifyConfig
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError, unknown
from dr4sr.rerank import deep_kernel, dppnet
from dr4sr.training.loop import fit

SCHEDULES = {"dpp-deep": deep_kernel.SCHEDULE, "dppnet": dppnet.SCHEDULE}


def blank_network(method: str, features: Tensor, config: DiversifyConfig) -> nn.Module:
    """What stored weights are loaded into."""
    if method == "dppnet":
        return dppnet.DppNet(config.dppnet)
    return deep_kernel.DeepKernel(features.shape[1], config.deep)


def learn(
    method: str,
    features: Tensor,
    candidates: Tensor,
    scores: Tensor,
    engaged: Sequences | None,
    config: DiversifyConfig = DiversifyConfig(),  # noqa: B008 (frozen)
    seed: int = 0,
    checkpoint: Path | None = None,
) -> nn.Module:
    """`dpp-deep` needs the items that each row's user `engaged` with. `dppnet` does not."""
    if method not in SCHEDULES:
        raise unknown("learned method", method, SCHEDULES)
    torch.manual_seed(seed)
    task: deep_kernel.DeepKernelTask | dppnet.DppNetTask
    if method == "dppnet":
        task = dppnet.DppNetTask(features, candidates.where(scores.isfinite(), -1), config.dppnet)
    elif engaged is None or len(engaged) != len(scores):
        raise UserError("`dpp-deep` needs `engaged`: a list of items for each row of scores.")
    else:
        task = deep_kernel.DeepKernelTask(features, candidates, scores, engaged, config.deep)
    with torch.enable_grad():
        fit(task, SCHEDULES[method], seed, checkpoint=checkpoint, title=f"Training {method}")
    return task.network
