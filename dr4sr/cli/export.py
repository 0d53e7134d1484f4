"""The `export` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import dr4sr
from dr4sr.cli.app import Result, Run, command
from dr4sr.cli.show import line, table


def _show(result: Result) -> None:
    table(["source", result["unit"]], [[name, f"{n:,}"] for name, n in result["by_source"].items()])
    draws = ", from {draws} draws".format(**result) if result["draws"] > 1 else ""
    line("{train:,} training {unit} of {variant}".format(**result) + f"{draws}.")
    if result["refitted"]:
        line("It is made from all the data, and nothing is held out.")
    else:
        line(
            "{validation:,} validation and {test:,} test items come with it. "
            "Do not split it again.".format(**result)
        )
    line(f"The export is in {result['path']}")
    for note in result["notes"]:
        line(note)


@command(_show)
def export(
    run: Run,
    format: Annotated[str, Option(help="sequences, csv, parquet, recbole or rectools.")],
    to: Annotated[Path, Option(help="The folder to create.")],
    variant: Annotated[str | None, Option(help="By default, the one that the run chose.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export.")] = False,
    refit: Annotated[bool, Option("--refit", help="Train again with nothing held out.")] = False,
    draws: Annotated[
        int | None, Option(help="Epochs to write of sources that draw afresh.")
    ] = None,
    model: Annotated[str | None, Option(help="Your own model again, if the run has one.")] = None,
) -> Result:
    """Write a run's training set and its held-out sets, in your own ids."""
    return dr4sr.export(run, format, to, variant, overwrite, refit, draws, model)
