"""Training a target model on a training set, plain or under the personalizer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from dr4sr.config.schema import PersonalizerConfig
from dr4sr.data.batch import Batch
from dr4sr.data.dataset import Dataset
from dr4sr.evaluation.metrics import JUDGED_BY
from dr4sr.evaluation.ranking import Validation
from dr4sr.losses.loss import Loss
from dr4sr.models.metric.ball import Ball
from dr4sr.models.model import Model
from dr4sr.ranks import average
from dr4sr.training.bilevel import hypergradient
from dr4sr.training.optimizers import dense_parameters, lazy_tables
from dr4sr.training.personalizer import Personalizer
from dr4sr.training.task import Task

# Between rounds, a sample of this many users is enough to tell when to stop.
_MOST_VALIDATED = 50_000
# Under a costly similarity, ranking for that many would take longer than the round.
_MOST_VALIDATED_IF_COSTLY = 5_000


class TrainingSet(Protocol):
    @property
    def names(self) -> list[str]:
        """The source that each number in `Examples.sources` stands for."""

    def batches(self, rng: np.random.Generator) -> Sequence[Batch]: ...

    def sample(self, count: int, rng: np.random.Generator) -> Batch: ...


def _sum_of_parameters(module: nn.Module) -> Tensor:
    """A sparse table must get a sparse gradient, so it is read as a step reads it."""
    rows = [table(table.weight.new_zeros(1, dtype=torch.int64)) for table in lazy_tables(module)]
    return torch.stack([tensor.sum().real for tensor in (*dense_parameters(module), *rows)]).sum()


class TargetTask(Task[Batch]):
    def __init__(
        self, model: Model, loss: Loss, data: TrainingSet, dataset: Dataset, metric: str = JUDGED_BY
    ) -> None:
        super().__init__()
        self.model, self.criterion, self.data, self.dataset = model, loss, data, dataset
        self.weight_decay, self.metric = model.encoder.weight_decay, metric
        radius = model.similarity.radius
        self._balls = [Ball(table, radius) for table in model.embeddings()] if radius else []

    def batches(self, rng: np.random.Generator) -> Sequence[Batch]:
        return self.data.batches(rng)

    def loss(self, batch: Batch, weighted: bool = True) -> Tensor:
        model = self.model
        if not len(batch.examples):  # DDP wants a gradient for every parameter all the same.
            return 0 * _sum_of_parameters(self)
        batch, table = model.completed(batch), model.table()
        states = model.queries(batch, table)
        queries, items = (
            model.similarity_queries(states, batch, table),
            model.similarity_items(table),
        )
        losses = self.criterion(queries, batch, items, model.similarity)
        weights = batch.weights
        if weighted:
            weights = weights * self.personal_weights(states, batch)

        def positives() -> tuple[Tensor, Tensor]:
            selected = queries.index_select(0, batch.example_rows)
            return selected, items(batch.targets)

        penalties = model.penalty(batch, table) + model.similarity.penalty(positives)
        return (weights * losses).sum() + penalties

    def before_round(self) -> None:
        self.model.before_round(self.round)

    def after_step(self, batch: Batch) -> None:
        for ball in self._balls:
            ball.project()

    def personal_weights(self, queries: Tensor, batch: Batch) -> Tensor | float:
        return 1.0

    def validate(self) -> float | None:
        dataset, costly = self.dataset, self.model.similarity.costly
        if not len(dataset.validation.targets):
            return None
        most = _MOST_VALIDATED_IF_COSTLY if costly else _MOST_VALIDATED
        return Validation(dataset.validation, dataset.mask_history, self.metric).score(
            self.model, most
        )


class PersonalizedTask(TargetTask):
    """DR4SR+. The personalizer is trained at the outer level, never, or on the inner loss."""

    def __init__(
        self,
        plain: TargetTask,
        original: TrainingSet,
        config: PersonalizerConfig,
        mode: str,
    ) -> None:
        super().__init__(plain.model, plain.criterion, plain.data, plain.dataset, plain.metric)
        self.original, self.config, self.mode = original, config, mode
        self.personalizer = Personalizer(plain.model.width, config)
        self.personalizer.requires_grad_(mode == "end-to-end")

    @property
    def _warm(self) -> bool:
        return self.mode == "end-to-end" or self.round >= self.config.warmup_rounds

    def personal_weights(self, queries: Tensor, batch: Batch) -> Tensor | float:
        return self.personalizer.of_examples(queries, batch, self.data.names) if self._warm else 1.0

    def after_step(self, batch: Batch) -> None:
        super().after_step(batch)
        if self.mode != "bilevel" or not self._warm or self.step % self.config.interval:
            return
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        size, device = self.config.batch_size, self.model.device
        # A difference of Hessian-vector products is too fine for bfloat16.
        with self._twice_differentiable(), torch.autocast(device.type, enabled=False):
            gradients = hypergradient(
                self.loss(self.original.sample(size, rng).to(device), weighted=False),
                self.loss(self.data.sample(size, rng).to(device)),
                [parameter for parameter in self.model.parameters() if parameter.requires_grad],
                list(self.personalizer.parameters()),
                self.config.neumann_terms,
                self.config.neumann_step,
            )
        # DDP does not see gradients from `torch.autograd.grad`.
        average(gradients)
        self.personalizer.descend(gradients)

    @contextmanager
    def _twice_differentiable(self) -> Iterator[None]:
        """Fused attention, cuDNN's recurrences and sparse gradients have no second derivative."""
        sparse = lazy_tables(self.model)
        self.personalizer.requires_grad_(True)
        for embedding in sparse:
            embedding.sparse = False
        try:
            with sdpa_kernel(SDPBackend.MATH), torch.backends.cudnn.flags(enabled=False):
                yield
        finally:
            self.personalizer.requires_grad_(False)
            for embedding in sparse:
                embedding.sparse = True
