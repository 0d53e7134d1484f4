"""The stage that draws a source ahead of training, so that nothing after it needs its code."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from dr4sr.artifacts.files import read_table, write_table
from dr4sr.config.data import DataConfig
from dr4sr.config.schema import ORIGINAL, Config
from dr4sr.config.typed import arguments_for, convert
from dr4sr.data.dataset import Dataset
from dr4sr.data.fingerprints import digest
from dr4sr.data.provenance import UserSequences
from dr4sr.models.own_code import code_digest
from dr4sr.recommender.loading import load_model
from dr4sr.regeneration.own import checked_passes, find_source, read_sequences_file
from dr4sr.regeneration.registry import SOURCES
from dr4sr.regeneration.source import SourceData
from dr4sr.regeneration.sources.controls import random_subsequences
from dr4sr.runs.store import Artifact
from dr4sr.stages.stage import Job, Stage, Summary, Workspace
from dr4sr.stages.training_set import MixtureSettings

# Fewer for a large log, and for a source that runs a model.
PASSES, _PASSES_OF_A_MODEL, _MOST_EVENTS = 24, 5, 50_000_000


def source_class(name: str, config: Config) -> type | None:
    """None for a file of sequences."""
    return SOURCES.get(name) or find_source(str(config.sources[name]["from"]))


def plan_source(space: Workspace, config: Config, name: str, inputs: Mapping[str, Stage]) -> Stage:
    given, title = dict(config.sources.get(name, {})), f"Draw the source {name}"
    where, kind = str(given.pop("from", name)), source_class(name, config)
    if kind is None:
        reading = convert({"ties": "file-order"} | given, DataConfig, f"sources.{name}")
        found = read_sequences_file(where, reading, space.dataset)
        settings: dict[str, Any] = {"sequences": found.windows(config.model.max_length + 1, False)}
        identity = {"sequences": digest(found.sequences, found.users, config.model.max_length)}
        return Stage("source", title, space, _keep, settings, identity=identity)
    settings = {
        "where": where,
        "arguments": arguments_for(kind, given, f"sources.{name}", ("data",)),
        "mixture": MixtureSettings.of(config, ORIGINAL),
        "model": config.model.name,
    }
    facts = {
        "where": [kind.__name__, code_digest(kind)],
        "model": None,
        "train": [space.digests.train, space.dataset.mask_history],
    }
    return Stage("source", title, space, _draw, settings, inputs, facts)


def plan_control(source: Stage, config: Config) -> Stage:
    """Random subsequences, as many and as long as a source's."""
    space, settings = source.workspace, {"mixture": MixtureSettings.of(config, ORIGINAL)}
    title, data = f"{source.title}'s control", {"train": space.digests.train}
    return Stage("source", title, space, _imitate, settings, {"source": source}, data)


def source_data(
    mixture: MixtureSettings, dataset: Dataset, inputs: Mapping[str, Artifact], model: str | None
) -> SourceData:
    """A copy, since the user's code may write into what it is given."""
    trained = load_model(inputs["model"], dataset, model) if "model" in inputs else None
    return replace(deepcopy(mixture.data(dataset, inputs)), model=trained)


def _keep(job: Job, sequences: UserSequences) -> Summary:
    return _save(job, [sequences])


def _draw(
    job: Job, where: str, arguments: dict[str, Any], mixture: MixtureSettings, model: str
) -> Summary:
    data = source_data(mixture, job.dataset, job.inputs, model)
    count = _PASSES_OF_A_MODEL if data.model else PASSES
    count = max(min(count, _MOST_EVENTS // len(data.histories.items)), 1)
    kind = SOURCES.get(where) or find_source(where)
    assert kind is not None
    return _save(job, checked_passes(kind, arguments, data, count))


def _imitate(job: Job, mixture: MixtureSettings) -> Summary:
    source, rng = job.inputs["source"], np.random.default_rng(mixture.seed)
    originals = mixture.data(job.dataset, {}).originals
    passes = (UserSequences.from_table(read_table(source.path / name)) for name in source.files)
    return _save(job, [random_subsequences(originals, p.sequences.lengths, rng) for p in passes])


def _save(job: Job, passes: list[UserSequences]) -> Summary:
    for number, part in enumerate(passes):
        write_table(job.folder / f"pass-{number:02}.parquet", part.table())
    return {"passes": len(passes), "sequences": len(passes[0])}
