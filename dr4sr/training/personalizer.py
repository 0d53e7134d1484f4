"""DR4SR+'s personalizer: a weight for each example, from the target model's hidden state."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from dr4sr.config.schema import PersonalizerConfig
from dr4sr.data.batch import Batch
from dr4sr.nn.blocks import initialise
from dr4sr.nn.rounding import round_rows


class Personalizer(nn.Module):
    velocity: Tensor

    def __init__(self, width: int, config: PersonalizerConfig) -> None:
        super().__init__()
        self.config, self.width = config, width
        self.network = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 2))
        initialise(self)
        size = sum(parameter.numel() for parameter in self.parameters())
        self.register_buffer("velocity", torch.zeros(size))

    def forward(self, states: Tensor) -> Tensor:
        """softmax((z + G) / τ)[0], with Gumbel noise G in training alone."""
        logits = self.network(round_rows(states))[: len(states)].to(states.dtype)
        margin = logits[:, 0] - logits[:, 1]
        if self.training:
            # The difference of two Gumbel draws is logistic.
            margin = margin + torch.rand_like(margin).logit(1e-7)
        return torch.sigmoid(margin / self.config.temperature)

    def of_examples(self, states: Tensor, batch: Batch, sources: Sequence[str]) -> Tensor:
        """A weight for each example of a batch, which is 1 for those of an exempt source."""
        # Detached, or the model would lower its loss by steering its own weights to zero.
        states = states.detach()[:, : self.width].float()
        weights = self(states.index_select(0, batch.example_rows))
        exempt = np.isin(sources, self.config.exempt)[batch.examples.sources]
        return weights.masked_fill(batch.tensor(exempt), 1.0)

    @torch.no_grad()
    def descend(self, gradients: Sequence[Tensor]) -> None:
        """One step of SGD. Its momentum is a buffer, so that checkpoints hold it."""
        config, parameters = self.config, list(self.parameters())
        gradient = torch.cat([part.flatten() for part in gradients])
        if config.normalise:
            gradient /= gradient.norm() + 1e-30
        gradient *= (config.clip_norm / (gradient.norm() + 1e-12)).clamp(max=1)
        gradient += config.weight_decay * nn.utils.parameters_to_vector(parameters)
        self.velocity.mul_(config.momentum).add_(gradient)
        changes = self.velocity.split([parameter.numel() for parameter in parameters])
        for parameter, change in zip(parameters, changes, strict=True):
            parameter.sub_(change.view_as(parameter), alpha=config.learning_rate)
