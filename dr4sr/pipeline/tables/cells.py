"""Training cells in their dataset's run folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dr4sr.artifacts.store import Artifact, Store
from dr4sr.config.schema import Config
from dr4sr.data.load import load_dataset
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.tables.plan import Cell, configure_cell


def train_cells(
    cells: Sequence[Cell], config: Config, out: Path
) -> Iterator[tuple[Cell, Artifact]]:
    """Yield each cell as it finishes.

    Only stages are written, each under its own lock, so other commands may use the same folders.
    """
    from dr4sr.pipeline.variants import check_variants, train_each

    shared = {
        name: Context.of(load_dataset(name, config.data), config, Store(out / name))
        for name in dict.fromkeys(cell.line.dataset for cell in cells)
    }
    work = []
    for cell in cells:
        settings, variant = configure_cell(config, cell)
        work.append((shared[cell.line.dataset].using(settings), variant))
        check_variants(work[-1][0], [variant])
    for number, artifact in train_each(work, config.jobs):
        yield cells[number], artifact
