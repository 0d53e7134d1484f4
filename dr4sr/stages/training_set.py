"""A variant's training set, and the stage that writes one epoch of it in the user's own ids."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import read_table, read_tensors, write_table
from dr4sr.config.schedule import Schedule
from dr4sr.config.schema import Config, Variant
from dr4sr.data.dataset import Dataset
from dr4sr.data.provenance import NONE, UserSequences, read_sequences
from dr4sr.data.sequences import Sequences
from dr4sr.regeneration.mixture import Mixture, source_arguments
from dr4sr.regeneration.source import SourceData
from dr4sr.runs.records import REGENERATED
from dr4sr.runs.store import Artifact
from dr4sr.stages.label import TARGETS, THINNED, WRITTEN
from dr4sr.stages.mine import PATTERNS
from dr4sr.stages.stage import Job, Stage, Summary, Workspace

# The start of the role of a stage that holds a source's passes.
STORED = "source:"


@dataclass(frozen=True)
class MixtureSettings:
    shares: dict[str, float]
    sources: dict[str, dict[str, Any]]
    max_length: int
    long_histories: str
    seed: int

    @classmethod
    def of(cls, config: Config, variant: Variant) -> MixtureSettings:
        shares, model = variant.used_shares, config.model
        sources = {name: source_arguments(name, config.sources) for name in shares}
        return cls(shares, sources, model.max_length, model.long_histories, config.seed)

    def build(
        self, dataset: Dataset, inputs: Mapping[str, Artifact], schedule: Schedule = Schedule()
    ) -> Mixture:
        return Mixture(self.shares, self.sources, self.data(dataset, inputs), schedule)

    def data(self, dataset: Dataset, inputs: Mapping[str, Artifact]) -> SourceData:
        """`inputs` has the stages that the sources need."""

        def cut(sequences: Sequences, first_label: int) -> UserSequences:
            whole = UserSequences.of(sequences, np.arange(len(sequences)))
            whole = replace(whole, labels=first_label + sequences.offsets[:-1])
            return whole.windows(self.max_length + 1, self.long_histories == "last")

        def table(role: str, name: str) -> UserSequences:
            return UserSequences.from_table(read_table(inputs[role].path / name))

        train, found = dataset.train, dict[str, Any]()
        if "patterns" in inputs:
            found["patterns"] = read_sequences(inputs["patterns"].path / PATTERNS)
        if "generated" in inputs:
            found["generated"] = table("generated", "generated.parquet")
        if "written" in inputs:
            found["written"] = table("written", WRITTEN)
        if "labels" in inputs and TARGETS in inputs["labels"].files:
            found["labels"] = read_tensors(inputs["labels"].path / TARGETS)["targets"].numpy()
            thinned = read_sequences(inputs["labels"].path / THINNED)
            found["labelled_copies"] = tuple(
                cut(
                    thinned.take(slice(low, low + len(train))),
                    len(train.items) + thinned.offsets[low],
                )
                for low in range(0, len(thinned), len(train))
            )
        found["stored"] = {
            role.removeprefix(STORED): [table(role, name) for name in stage.files]
            for role, stage in inputs.items()
            if role.startswith(STORED)
        }
        facts = len(dataset.items), self.seed, self.max_length, dataset.mask_history
        return SourceData(*facts, train, cut(train, 0), **found)


def plan_regenerated(
    space: Workspace, mixture: MixtureSettings, inputs: Mapping[str, Stage]
) -> Stage:
    title, data = "Write the regenerated set", {"all": space.digests.whole}
    return Stage("regenerated", title, space, _write, {"mixture": mixture}, inputs, data)


def _write(job: Job, mixture: MixtureSettings) -> Summary:
    built = mixture.build(job.dataset, job.inputs)
    pool, sources = built.draw(np.random.default_rng(mixture.seed))
    items = pa.array(job.dataset.items.ids, pa.large_string()).take(pool.sequences.items)
    users = pa.array(job.dataset.users.ids, pa.large_string())
    table = {
        "items": pa.LargeListArray.from_arrays(pool.sequences.offsets, items),
        "source": pa.array(built.names).take(sources),
        "user": users.take(pa.array(pool.users, mask=pool.users == NONE)),
        "memory": pa.array(pool.memories, mask=pool.memories == NONE),
    }
    write_table(job.folder / REGENERATED, pa.table(table))
    return {"sequences": len(pool)}
