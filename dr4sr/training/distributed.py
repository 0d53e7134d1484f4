"""Lightning's DDP, for processes that `torchrun` has started."""

import os
from typing import Any

from lightning_fabric.plugins.environments import TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy

from dr4sr.ranks import world_size


def distributed_placement() -> dict[str, Any]:
    per_node = int(os.environ["LOCAL_WORLD_SIZE"])
    return {
        "devices": per_node,
        "num_nodes": world_size() // per_node,
        "strategy": DDPStrategy(
            cluster_environment=TorchElasticEnvironment(), broadcast_buffers=False
        ),
    }
