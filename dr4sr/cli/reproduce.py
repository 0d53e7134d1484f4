"""The `reproduce` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import dr4sr
from dr4sr.cli import show
from dr4sr.cli.app import STAGE_OPTIONS, Result, Shared, command

_OPTIONS: Shared = {
    "datasets": (str, "--datasets", "Of toys, beauty, sports, yelp and demo, with commas."),
    "models": (str, "--models", "The models, with commas."),
    "variants": (str, "--variants", "The variants, with commas. dr4sr@k=3 is a sweep's point."),
    "out": (Path, "--out", "Holds the tables and a run's folder per dataset. By default runs."),
    "rows": (Path, "--rows", "The CSV of measured cells. By default OUT/rows.csv."),
    "preset": (str, "--preset", "paper, unless it is default or quick."),
    **{
        key: STAGE_OPTIONS[key] for key in ("seed", "seeds", "device", "jobs", "config", "settings")
    },
}


def _show(result: Result) -> None:
    from dr4sr.pipeline.tables.formats import blocks

    show.line(result["title"])
    for caption, header, rows in blocks(result):
        show.line(f"\n{caption}\n")
        show.table(header, rows)
    show.line(f"\nWritten to {', '.join(result['files'])}")


@command(_show, _OPTIONS)
def reproduce(
    table: Annotated[str, typer.Argument(help="table3, table4, sweeps or controls.")],
    no_train: Annotated[bool, typer.Option("--no-train", help="Use saved rows alone.")] = False,
    **options: Any,
) -> Result:
    """Measure one of the paper's tables, and set ours beside theirs."""
    return dr4sr.reproduce(table, train=not no_train, **options)
