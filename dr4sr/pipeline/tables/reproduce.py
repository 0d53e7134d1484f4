"""`dr4sr reproduce`: plan, train what is missing, and write the table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dr4sr.artifacts.files import write_bytes
from dr4sr.config.load import for_variant, load_config
from dr4sr.config.recipes import read_recipe
from dr4sr.config.schema import Config
from dr4sr.data.load import NAMES
from dr4sr.errors import UserError, unknown
from dr4sr.pipeline.comparison import JUDGED_BY
from dr4sr.pipeline.tables.cells import train_cells
from dr4sr.pipeline.tables.formats import FORMATS
from dr4sr.pipeline.tables.plan import BASELINES, TABLES, Cell, Table, lines_of
from dr4sr.pipeline.tables.rows import append_row, current_commit, read_rows
from dr4sr.pipeline.tables.summary import answers, beside_the_paper, measured_lines
from dr4sr.progress import say
from dr4sr.recommender.stored_run import stored_ranks

Names = str | Sequence[str] | None


def reproduce(
    table: str,
    *,
    datasets: Names = None,
    models: Names = None,
    variants: Names = None,
    seeds: int | None = None,
    seed: int | None = None,
    train: bool = True,
    out: str | Path | None = None,
    rows: str | Path | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
    jobs: int | None = None,
) -> dict[str, Any]:
    """Measure one of `table3`, `table4`, `sweeps` and `controls`, and set it beside the paper's."""
    name = table.lower()
    if name not in TABLES:
        raise unknown("table", table, TABLES)
    recipe = read_recipe(Path(config).expanduser()) if config else {}
    preset = preset or {"preset": "paper", **recipe, **(settings or {})}["preset"]
    base = load_config(preset, config, settings, seed=seed, seeds=seeds, device=device, jobs=jobs)
    wanted = _narrowed(TABLES[name], base, datasets=datasets, models=models, variants=variants)
    lines = lines_of(wanted, base)
    if not lines:
        raise UserError(f"No cell is left: {', '.join(BASELINES)} have the variant original alone.")
    folder = Path(out or "runs").expanduser()
    path = Path(rows or folder / "rows.csv").expanduser()
    count = base.seeds if seeds or base.seeds > 1 else wanted.seeds
    numbers = range(base.seed, base.seed + count)
    if train:
        _fill([Cell(line, number) for number in numbers for line in lines], base, folder, path)
    elif not path.exists():
        raise UserError(f"There are no saved rows at {path}. Name their file with --rows.")
    saved = read_rows(path)
    if seeds is not None or seed is not None:
        saved = {cell: row for cell, row in saved.items() if cell.seed in numbers}
    measured = measured_lines(lines, saved)
    result = {
        "title": wanted.title,
        "preset": base.preset,
        "lines": beside_the_paper(measured),
        "comparisons": answers(wanted, measured, path),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, render in FORMATS.items():
        write_bytes(folder / f"{name}.{suffix}", render(result).encode())
    return result | {"rows": str(path), "files": [str(folder / f"{name}.{s}") for s in FORMATS]}


def _narrowed(table: Table, config: Config, **given: Names) -> Table:
    chosen: dict[str, Any] = {}
    for key, names in given.items():
        parts = names.split(",") if isinstance(names, str) else names or ()
        # The case of FILE.py:CLASS matters.
        words = (one.strip() if ":" in one else one.strip().lower() for one in parts)
        if cleaned := tuple(dict.fromkeys(filter(None, words))):
            chosen[key] = cleaned
    table = replace(table, **chosen)
    for dataset in table.datasets:
        if dataset not in NAMES:
            raise unknown("dataset", dataset, NAMES)
    for variant in table.variants:
        for_variant(config, variant.partition("@")[0])
    return table


def _fill(cells: Sequence[Cell], config: Config, out: Path, path: Path) -> None:
    saved, commit = read_rows(path), current_commit()
    missing = [cell for cell in cells if cell not in saved]
    say(f"Plan: {len(missing)} of {len(cells)} cells to train. The others are in {path}.")
    for number, cell in enumerate(missing, 1):
        say(f"{number:4}. {cell}, {cell.line.preset}")
    if not missing:
        return
    for done, (cell, stage) in enumerate(train_cells(missing, config, out), 1):
        test = append_row(path, cell, stored_ranks(stage, "test"), stage.cpu_seconds, commit)
        say(f"Saved {done} of {len(missing)}: {cell}, test {JUDGED_BY} {test[JUDGED_BY]:.4f}.")
