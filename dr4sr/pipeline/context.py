"""What every stage is given."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dr4sr.artifacts.store import Store
from dr4sr.config.schedule import Schedule
from dr4sr.config.schema import Config
from dr4sr.data.dataset import Dataset
from dr4sr.data.fingerprints import Fingerprints

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Context:
    dataset: Dataset
    fingerprints: Fingerprints
    config: Config
    store: Store

    @classmethod
    def of(cls, dataset: Dataset, config: Config, store: Store) -> Context:
        return cls(dataset, Fingerprints(dataset), config, store)

    def using(self, config: Config) -> Context:
        return replace(self, config=config)

    def seeded(self, seed: int) -> Context:
        return self.using(replace(self.config, seed=seed))

    @property
    def schedule(self) -> Schedule:
        """The target model's."""
        return self.config.training.scaled(len(self.dataset.train), len(self.dataset.train.items))

    @property
    def device(self) -> torch.device:
        from dr4sr.training.devices import choose_device

        return choose_device(self.config.device)
