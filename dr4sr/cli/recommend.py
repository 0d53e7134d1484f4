"""The `recommend`, `similar` and `serve` commands."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer

import dr4sr
from dr4sr.cli import show
from dr4sr.cli.app import DIVERSITY_OPTIONS, LOG_OPTIONS, Result, Run, Shared, command
from dr4sr.errors import UserError
from dr4sr.progress import printable, say

_WHICH_MODEL: Shared = {
    "variant": (str, "--variant", "By default, the run's chosen one."),
    "seed": (int, "--seed", "By default, the first."),
    "model": (str, "--model", "Your own encoder, if the run was trained with one."),
    "refitted": (bool, "--refitted", "Use what `export --refit` trained on all the data."),
}
MODEL_OPTIONS: Shared = {
    **_WHICH_MODEL,
    "index": (bool, "--index", "Search an approximate index, which needs FAISS."),
    "blend": (str, "--blend", "`rules`, for the blend that the run trained with that option."),
    **DIVERSITY_OPTIONS,
}
_READING = {name: facts for name, facts in LOG_OPTIONS.items() if name != "config"}
_IDS = "ids with commas, or @FILE with one id a line"


def _ids(text: str | None) -> list[str] | None:
    if text is None:
        return None
    if not text.startswith("@"):
        cells = next(csv.reader([text.replace("\r", "").replace("\n", ",")], skipinitialspace=True))
    else:
        try:
            cells = Path(text[1:]).expanduser().read_text("utf-8-sig").split("\n")
        except UnicodeError:
            raise UserError(f"{text[1:]} is not UTF-8 text. Save it as UTF-8.") from None
    return [cell for cell in cells if cell.strip()]


def _show(result: Result) -> None:
    if "path" in result:
        show.line(f"{result['rows']:,} rows for {result['histories']:,} users: {result['path']}")
    elif "users" in result:
        for user, items in zip(result["users"], result["items"], strict=True):
            print("\t".join(printable(one).replace("\n", "\\n") for one in (user, *items)))
    else:
        columns = {"item": result["items"], "score": [f"{one:.4f}" for one in result["scores"]]}
        columns |= {"name": result["names"]} if "names" in result else {}
        show.table(list(columns), zip(*columns.values(), strict=True))


@command(_show, MODEL_OPTIONS | _READING)
def recommend(
    run: Run,
    history: Annotated[str | None, typer.Option(help=f"One history, oldest first: {_IDS}.")] = None,
    log: Annotated[str | None, typer.Option("--input", help="A log of many users.")] = None,
    k: Annotated[int, typer.Option("-k", "--k", min=1, help="The length of a list.")] = 10,
    allow: Annotated[str | None, typer.Option(help=f"Only these items: {_IDS}.")] = None,
    deny: Annotated[str | None, typer.Option(help=f"Never these items: {_IDS}.")] = None,
    to: Annotated[Path | None, typer.Option(help="Write a .csv, .parquet or .jsonl file.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    **options: Any,
) -> Result:
    """List the next items for one history, or for every user of a log."""
    if (history is None) == (log is None):
        raise UserError('Give either --history ID,ID,... or --input LOG. --history "" is allowed.')
    from dr4sr.recommender.recommender import Recommender, UnknownItems
    from dr4sr.recommender.tables import check_destination, write_tables

    if to is not None:
        to = check_destination(to, overwrite)
    recommender = Recommender.load(run, **{name: options.pop(name) for name in MODEL_OPTIONS})
    reader = recommender.reader()
    given = recommender.read(reader, _ids(history) if log is None else log, **options)
    closed = recommender.closed(reader, _ids(allow), _ids(deny))
    popular = given.sequences.lengths == 0
    if reader.unknown:
        say(str(UnknownItems(reader.unknown)))
    if recommender.diversity:
        say("Diversified by {diversify} at strength {strength:g}.".format(**recommender.diversity))
    if popular.any():
        say(f"Histories without a known item get popular items: {popular.sum():,}.")
    facts = {"unknown": reader.unknown, "variant": recommender.variant, **recommender.diversity}
    parts = recommender.parts(given, k, closed)
    if to is not None:
        rows = write_tables((recommender.table(given, part, lists) for part, lists in parts), to)
        return {"path": str(to), "histories": len(popular), "rows": rows} | facts
    answers: Result = {"popular": popular.tolist()}
    for _, lists in parts:
        for key, values in recommender.plain(lists).items():
            answers.setdefault(key, []).extend(values)
    if log is None:
        return {key: values[0] for key, values in answers.items()} | facts
    return {"users": given.labels.tolist()} | answers | facts


@command(_show, _WHICH_MODEL)
def similar(
    run: Run,
    item: Annotated[str, typer.Argument(help="An item's id.")],
    k: Annotated[int, typer.Option("-k", "--k", min=1, help="How many neighbours.")] = 10,
    **options: Any,
) -> Result:
    """List the items that lie nearest to an item."""
    return dr4sr.similar(run, item, k, **options)


@command(lambda result: say(f"Stopped serving at {result['url']}"), MODEL_OPTIONS)
def serve(
    run: Run,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    batch: Annotated[int, typer.Option(min=1, help="The most requests scored at once.")] = 64,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A name by which a proxy reaches a loopback server.")
    ] = None,
    **options: Any,
) -> Result:
    """Answer over HTTP, with a page to try it on."""
    try:
        from dr4sr.serving.server import serve_until_stopped
    except ModuleNotFoundError as error:
        raise UserError(f"Serving needs {error.name}: pip install 'dr4sr[serve]'.") from None
    from dr4sr.recommender.recommender import Recommender

    recommender = Recommender.load(run, **options)
    return {"url": serve_until_stopped(recommender, host, port, batch, allow_host or [])}
