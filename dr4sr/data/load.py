"""From a benchmark's name, `demo`, a path or a DataFrame to a split dataset."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from dr4sr.config.data import DataConfig
from dr4sr.data.benchmarks import BENCHMARKS, read_benchmark
from dr4sr.data.catalogue import ItemFacts
from dr4sr.data.dataset import Dataset
from dr4sr.data.demo import demo_facts, demo_frame
from dr4sr.data.filters import choose_rows
from dr4sr.data.log import Log, Rows, Times, categorical, fold, plural
from dr4sr.data.new_items import with_new_items
from dr4sr.data.split import split_log
from dr4sr.errors import UserError, unknown

Source: TypeAlias = str | Path | pd.DataFrame
NAMES = (*BENCHMARKS, "demo")


def load_dataset(source: Source, config: DataConfig) -> Dataset:
    log, facts = read_source(source, config)
    refuse_missing(log, config)
    return build_dataset(source_name(source), choose_rows(log, config), facts, config)


def refuse_missing(log: Log, config: DataConfig) -> None:
    missing = {why: count for why, count in log.left_out.items() if why.startswith("no ")}
    rows = len(log.sequences.items) + sum(log.left_out.values())
    if (share := sum(missing.values()) / rows) > config.max_missing:
        causes = " and ".join(f"{count:,} have {why}" for why, count in missing.items())
        raise UserError(
            f"Of {rows:,} rows, {causes}, so {share:.0%} of the log would be dropped. Check the "
            f"columns with `dr4sr inspect`, or accept the loss with --set data.max_missing=1."
        )


def load_histories(source: Source, config: DataConfig) -> Log:
    """Every user's whole history: no split and no k-core. See `Log.histories` for plain lists."""
    log = _read_log(source, config)[0]
    # Today's events need not have every type that the run's log had.
    present = {fold(name) for name in log.event_types}
    wanted = tuple(name for name in config.keep_events if fold(name) in present)
    return choose_rows(log, replace(config, keep_events=wanted or config.keep_events))


def source_name(source: Source) -> str:
    return "dataframe" if isinstance(source, pd.DataFrame) else Path(source).name


def read_source(source: Source, config: DataConfig) -> tuple[Log, ItemFacts]:
    """The log before any filter, and what is known about its items."""
    log, facts = _read_log(source, config)
    if config.catalogue is None:
        return log, facts
    from dr4sr.data.logs.items import read_item_facts

    facts = read_item_facts(Path(config.catalogue).expanduser(), config)
    missing = facts.count_undescribed(log.items)
    if missing == len(log.items):
        raise UserError(
            f"{config.catalogue} describes none of the log's items, such as {log.items.ids[0]!r}. "
            "Name its column of item ids with --set data.catalogue_item=COLUMN."
        )
    described = f"{len(log.items) - missing:,} of {plural(len(log.items), 'item')}"
    return log.noting(f"{Path(config.catalogue).name} describes {described}."), facts


def build_dataset(name: str, log: Log, facts: ItemFacts, config: DataConfig) -> Dataset:
    split = split_log(log, config)
    timed = split.kind == "time"
    known = int(split.train.items.max()) + 1 if timed else len(split.log.items)
    if config.catalogue and config.new_items and not config.k_core:
        split, known = with_new_items(split, known, [*facts.names, *facts.categories])
    log = split.log
    dataset = Dataset(
        name=name,
        users=log.users,
        items=log.items,
        whole=log.sequences,
        train=split.train,
        validation=split.validation,
        test=split.test,
        mask_history=split.mask_history,
        catalogue=facts.catalogue(log.items),
        events=log.events,
        event_types=log.event_types,
        notes=log.notes,
        target_event=config.target_event,
        split=split.kind,
        times=log.times.ticks if log.times and (timed or log.times.per_second) else None,
        ticks_per_second=(log.times and log.times.per_second) or 1,
    )
    return dataset.knowing(known)


def _read_log(source: Source, config: DataConfig) -> tuple[Log, ItemFacts]:
    if isinstance(source, str) and source in BENCHMARKS:
        return read_benchmark(source)
    if isinstance(source, str) and source == "demo":
        return _demo_log(), demo_facts()
    if not isinstance(source, pd.DataFrame):
        source = Path(source).expanduser()
        if not source.exists():
            if str(source) == source.stem:
                raise unknown("dataset or file", str(source), NAMES)
            raise UserError(f"There is no file {source}.")
    from dr4sr.data.logs.read import read_log

    return read_log(source, config), ItemFacts()


def _demo_log() -> Log:
    frame = demo_frame()
    times = Times(frame["timestamp"].to_numpy(), 0, "seconds since 1970", per_second=1)
    log = Log.from_rows(Rows(categorical(frame["user_id"]), categorical(frame["item_id"]), times))
    return log.noting("A made-up shop log with planted patterns and noise.")
