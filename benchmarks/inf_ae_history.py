"""How much of ∞-AE's test score on Toys comes from being told the validation item."""

import numpy as np
from torch import Tensor

from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.evaluation.metrics import summarise
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.models.baselines.inf_ae import InfiniteAutoencoder

USERS = 4000
RIDGE = 1.0  # What validation chooses on Toys.


class WithoutLastItem:
    """The last item is left out of the query. The evaluator still masks it."""

    def __init__(self, model: InfiniteAutoencoder) -> None:
        self.model, self.item_count, self.score = model, model.item_count, model.score

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        return self.model.encode(histories.keep(histories.remaining > 0))


def main() -> None:
    dataset = load_dataset("toys", load_config("paper").data)
    model = InfiniteAutoencoder(len(dataset.items), dataset.train, RIDGE)
    rows = np.random.default_rng(0).permutation(len(dataset.test.targets))[:USERS]
    sample = dataset.test.take(np.sort(rows))
    for name, scorer in {"whole history": model, "training items": WithoutLastItem(model)}.items():
        score = summarise(rank_targets(scorer, sample, dataset.mask_history))["ndcg@20"]
        print(f"{name}: test NDCG@20 {score:.4f}")


if __name__ == "__main__":
    main()
