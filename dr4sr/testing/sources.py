"""What training assumes of a source."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dr4sr.config.load import load_config
from dr4sr.config.schema import ORIGINAL
from dr4sr.config.typed import arguments_for
from dr4sr.data.fingerprints import digest
from dr4sr.data.load import Source, load_dataset
from dr4sr.errors import UserError
from dr4sr.experiment.build import build
from dr4sr.experiment.plan import Planner
from dr4sr.models.plugins import forget_files
from dr4sr.regeneration.own import checked_passes, find_source
from dr4sr.regeneration.source import SequenceSource
from dr4sr.runs.store import Store
from dr4sr.stages.source import source_data
from dr4sr.stages.stage import Workspace
from dr4sr.stages.training_set import MixtureSettings


def check_source(
    source: str | type[SequenceSource], log: Source = "demo", **arguments: Any
) -> list[str]:
    """Return the names of the checks, or raise an AssertionError that says which failed and why.

    `source` is a class, or a name as for `--source`. `arguments` go to its constructor.
    """
    forget_files()
    kind = find_source(source) if isinstance(source, str) else source
    if kind is None or not issubclass(kind, SequenceSource):
        raise AssertionError(f"{source} must be a subclass of dr4sr.SequenceSource.")
    config = load_config(
        "quick", settings={"training.max_rounds": 1, "embedding.training.max_rounds": 1}
    )
    with TemporaryDirectory() as folder:
        space = Workspace(load_dataset(log, config.data), Store(Path(folder)))
        build((needed := Planner(space).needed(config, kind.needs)).values())
        inputs = {role: stage.output() for role, stage in needed.items()}
        data = source_data(MixtureSettings.of(config, ORIGINAL), space.dataset, inputs, None)
    arguments = arguments_for(kind, arguments, "sources.NAME", ("data",))
    before, draws = digest(data.histories, data.originals.sequences), []
    for _ in range(2):
        try:
            passes = checked_passes(kind, arguments, data, 2)
        except UserError as fault:
            raise AssertionError(str(fault)) from fault
        draws.append(digest(*(np.append(p.sequences.items, p.sequences.offsets) for p in passes)))
        if digest(data.histories, data.originals.sequences) != before:
            raise AssertionError(f"{kind.__name__} changes the training data. Copy it first.")
    if draws[0] != draws[1]:
        raise AssertionError(
            f"{kind.__name__} does not repeat for a seed. Draw from the `rng` that `draw` is "
            "given, or from `data.seed`."
        )
    return ["known items", "unchanged training data", "repeatability"]
