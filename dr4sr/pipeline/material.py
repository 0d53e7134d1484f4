"""What the sources of a training set are made from, with a note of each stage that they read."""

from collections.abc import Mapping

from dr4sr.data.sequences import Sequences
from dr4sr.data.traced import Traced
from dr4sr.data.windows import windows
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.patterns import mine_stage, read_patterns
from dr4sr.regeneration.mixture import Mixture


class OriginalMaterial:
    """All that exists before the regenerator does. `StagedMaterial` adds the rest."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.item_count, self.seed = len(context.dataset.items), context.config.seed
        self.max_length = context.config.model.max_length
        self.mask_history = context.dataset.mask_history
        # For each stage that was read, what a model trained on it depends on.
        self.inputs: dict[str, str] = {}

    def histories(self) -> Sequences:
        return self.context.dataset.train

    def originals(self) -> Traced:
        model = self.context.config.model
        last_only = model.long_histories == "last"
        return Traced.of(*windows(self.histories(), model.max_length + 1, last_only))

    def patterns(self) -> Sequences:
        mined = mine_stage(self.context)
        self.inputs[mined.key] = mined.key
        return read_patterns(mined)

    def generated(self) -> Traced:
        raise AssertionError("The regenerator's own inputs cannot come from the regenerator.")

    def mixture(self, shares: Mapping[str, float]) -> Mixture:
        config = self.context.config
        return Mixture(shares, config.sources, self, config.training, config.model.max_length)
