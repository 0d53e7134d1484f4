"""`dr4sr reproduce`: plan, train what is missing, and write the table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dr4sr.artifacts.files import write_bytes
from dr4sr.config.load import for_variant, given_settings, resolve
from dr4sr.config.options import Names
from dr4sr.config.schema import Config
from dr4sr.data.fingerprints import Fingerprints
from dr4sr.data.load import load_dataset
from dr4sr.errors import UserError, unknown
from dr4sr.evaluation.metrics import JUDGED_BY
from dr4sr.experiment.build import build, building
from dr4sr.experiment.session import benchmark_of, default_name
from dr4sr.progress import say
from dr4sr.runs.store import Store
from dr4sr.stages.stage import Workspace
from dr4sr.tables import paper_table
from dr4sr.tables.formats import FORMATS
from dr4sr.tables.plan import TABLES, Cell, Table, configure_cell, lines_of
from dr4sr.tables.rows import append_row, current_commit, read_rows
from dr4sr.tables.summary import answers, beside_the_paper, measured_lines


def reproduce_table(
    name: str,
    names: Mapping[str, Names],
    train: bool,
    published: bool,
    rows: str | Path | None,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    if name not in TABLES:
        raise unknown("table", name, TABLES)
    own = dict(options)
    folder, logger = Path(own.pop("out", None) or "runs").expanduser(), own.pop("logger", None)
    given = {"preset": TABLES[name].preset} | given_settings(**own)
    base, path = resolve(given), Path(rows or folder / "rows.csv").expanduser()
    table = _narrowed(TABLES[name], base, **names)
    logs = {_label(source, base): source for source in table.datasets}
    configs = {label: resolve(given, benchmark_of(source)) for label, source in logs.items()}
    if not (lines := lines_of(table, configs)):
        raise UserError("No cell is left: a baseline has the variant original alone.")
    seeds = range(base.seed, base.seed + (base.seeds or 1 if "seeds" in given else table.seeds))
    if train:
        cells = [Cell(line, seed) for seed in seeds for line in lines]
        _fill(cells, logs, configs, folder, path, logger, table.tuned)
    elif not path.exists():
        raise UserError(f"There are no saved rows at {path}. Name their file with --rows.")
    saved = read_rows(path)
    if own.get("seeds") is not None or own.get("seed") is not None:
        saved = {cell: row for cell, row in saved.items() if cell.seed in seeds}
    measured = measured_lines(lines, saved)
    result = {
        "title": table.title,
        "preset": base.preset,
        "against": table.against,
        "lines": beside_the_paper(table, measured),
        "comparisons": answers(table, measured, path),
    }
    files = {f"{name}.{suffix}": render(result).encode() for suffix, render in FORMATS.items()}
    files[f"{name}-paper.md"] = paper_table.as_markdown(result, published).encode()
    files[f"{name}-paper.tex"] = paper_table.as_latex(result, published).encode()
    if name == "sweeps" and not find_spec("matplotlib"):
        say("The plots need matplotlib: pip install 'dr4sr[plot]'.")
    elif name == "sweeps":
        from dr4sr.tables.sweep_plots import plot_sweeps

        files |= {f"{name}.{kind}": plot_sweeps(result, kind) for kind in ("png", "pdf")}
    for file, content in files.items():
        write_bytes(folder / file, content)
    return result | {"rows": str(path), "files": [str(folder / file) for file in files]}


def _label(source: str, config: Config) -> str:
    """A user's log may change under the same name, and its old rows must not stand for it."""
    if benchmark_of(source):
        return source
    return f"{default_name(source)}@{Fingerprints(load_dataset(source, config.data)).split[:8]}"


def _narrowed(table: Table, config: Config, **given: Names) -> Table:
    chosen: dict[str, Any] = {}
    for key, names in given.items():
        parts = names.split(",") if isinstance(names, str) else names or ()
        # The case of a path matters.
        words = (p.strip() if set(p) & set(":./\\") else p.strip().lower() for p in map(str, parts))
        if cleaned := tuple(dict.fromkeys(filter(None, words))):
            chosen[key] = cleaned
    table = replace(table, **chosen)
    for variant in table.variants:
        for_variant(config, variant.partition("@")[0])
    return table


def _fill(
    cells: Sequence[Cell],
    logs: Mapping[str, str],
    configs: Mapping[str, Config],
    out: Path,
    path: Path,
    logger: Any,
    tuned: bool,
) -> None:
    """Only stages are written, each under its own lock, so commands may share the folders."""
    from dr4sr.experiment.plan import Planner
    from dr4sr.experiment.search import search_dropout

    saved, commit, planners, stages = read_rows(path), current_commit(), {}, {}
    missing = [cell for cell in cells if cell not in saved]
    say(f"{len(missing)} of {len(cells)} cells to train. The others are in {path}.")
    for cell in missing:
        name, config = cell.line.dataset, configs[cell.line.dataset]
        if name not in planners:
            dataset = load_dataset(logs[name], config.data)
            store = Store(out / default_name(logs[name]))
            planners[name] = Planner(Workspace(dataset, store, config.device, logger))
        own, variant = configure_cell(config, cell)
        stages[cell] = planners[name].variant(own, variant)
        if tuned:  # At the first seed, whose choice the other seeds keep.
            first = replace(own, seed=config.seed)
            own, best = search_dropout(planners[name], first, [variant], lambda *s: build(s))
            later = planners[name].variant(replace(own, seed=cell.seed), variant)
            stages[cell] = best[variant] if cell.seed == config.seed else later
    for done in building(stages.values(), next(iter(configs.values())).jobs):
        for cell in (
            c for c, s in stages.items() if (s.workspace, s.key) == (done.workspace, done.key)
        ):
            test = append_row(
                path,
                cell,
                done.output().ranks("test"),
                done.output().cpu_seconds,
                commit,
                done.workspace.dataset.test.users,
                done.output().summary["validation"][JUDGED_BY],
            )
            say(f"Saved {cell}: test {JUDGED_BY} {test[JUDGED_BY]:.4f}.")
