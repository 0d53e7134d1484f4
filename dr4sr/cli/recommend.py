"""The `recommend` and `serve` commands, whose Python form is `Recommender`."""

import csv
from pathlib import Path
from typing import Annotated, Any, Unpack

from dr4sr.config import options as opt
from dr4sr.config.options import Option
from dr4sr.errors import UserError
from dr4sr.progress import say

Result = dict[str, Any]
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


def recommend(
    run: opt.Run,
    history: Annotated[str | None, Option(f"One history, oldest first: {_IDS}.")] = None,
    log: Annotated[str | None, Option("A log of many users.", flags=("--input",))] = None,
    k: opt.ListLength = 10,
    allow: Annotated[str | None, Option(f"Only these items: {_IDS}.")] = None,
    deny: Annotated[str | None, Option(f"Never these items: {_IDS}.")] = None,
    to: Annotated[str | None, Option("Write a .csv, .parquet or .jsonl file.")] = None,
    overwrite: Annotated[bool, Option("Replace that file.")] = False,
    variant: opt.ServedVariant = None,
    seed: opt.ServedSeed = None,
    **options: Unpack[opt.RecommendOptions],
) -> Result:
    """List the next items for one history, for the run's own --user, or for all users of a log."""
    known = options.get("user") if history is None and log is None else None
    if (history is None) == (log is None) and known is None:
        raise UserError(
            'Give either --history ID,ID,..., --user ID or --input LOG. --history "" is allowed.'
        )
    from dr4sr.recommender.recommender import Recommender, UnknownItems
    from dr4sr.recommender.tables import check_destination, write_tables

    path = None if to is None else check_destination(Path(to), overwrite)
    rest: dict[str, Any] = dict(options)
    reading = {name: rest.pop(name) for name in opt.ReadingOptions.__annotations__}
    recommender = Recommender.load(run, variant, seed, **rest)
    reader = recommender.reader()
    if known is not None:
        given = recommender.stored(known)
    else:
        given = recommender.read(reader, _ids(history) or [] if log is None else log, **reading)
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
    if path is not None:
        rows = write_tables((recommender.table(given, part, lists) for part, lists in parts), path)
        return {"path": str(path), "histories": len(popular), "rows": rows} | facts
    answers: Result = {"popular": popular.tolist()}
    for _, lists in parts:
        for key, values in recommender.plain(lists).items():
            answers.setdefault(key, []).extend(values)
    if log is None:
        return {key: values[0] for key, values in answers.items()} | facts
    return {"users": given.labels.tolist()} | answers | facts


def serve(
    run: opt.Run,
    host: Annotated[str, Option("The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option("0 takes a free one.")] = 8000,
    batch: Annotated[int, Option("The most requests scored at once.")] = 64,
    allow_host: Annotated[list[str] | None, Option("A name by which a proxy reaches it.")] = None,
    variant: opt.ServedVariant = None,
    seed: opt.ServedSeed = None,
    **options: Unpack[opt.LoadOptions],
) -> Result:
    """Answer over HTTP, with a page to try it on."""
    if not 0 <= port <= 65535 or batch < 1:
        raise UserError("--port must be from 0 to 65535, and --batch at least 1.")
    try:
        from dr4sr.serving.server import serve_until_stopped
    except ModuleNotFoundError as error:
        raise UserError(f"Serving needs {error.name}: pip install 'dr4sr[serve]'.") from None
    from dr4sr.recommender.recommender import Recommender

    recommender = Recommender.load(run, variant, seed, **options)
    if getattr(recommender.scorer, "needs_times", False):
        raise UserError("This model reads event times, and a request has none. Use `recommend`.")
    return {"url": serve_until_stopped(recommender, host, port, batch, allow_host or [])}
