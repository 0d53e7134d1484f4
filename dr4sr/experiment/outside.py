"""Scoring ranked lists that another system made for a run's test histories."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from dr4sr.config.data import DataConfig
from dr4sr.config.load import for_model
from dr4sr.data.dataset import Dataset
from dr4sr.data.load import Source, load_histories
from dr4sr.data.log import Log, plural
from dr4sr.data.logs.files import reading
from dr4sr.data.logs.formats import open_table
from dr4sr.data.logs.names import key
from dr4sr.data.logs.roles import log_roles
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.vocabulary import UNKNOWN, Vocabulary
from dr4sr.errors import UserError
from dr4sr.evaluation.metrics import MISS, cutoff, per_user, summarise
from dr4sr.experiment.comparison import by_user, described
from dr4sr.experiment.evidence import Evidence
from dr4sr.experiment.intervals import paired_interval
from dr4sr.recommender.stored_run import StoredRun


def evaluate_lists(run: StoredRun, source: Source) -> dict[str, Any]:
    dataset, config, record = run.dataset, for_model(run.record.settings), run.record
    lists, depth = _lists_by_target(source, dataset), max(map(cutoff, config.evaluation.reported))
    ranks, notes = ranks_in_lists(lists, dataset), []
    if missing := int((lists.lengths == 0).sum()):
        notes.append(f"No list, and so a miss, for {missing:,} of {len(lists):,} test targets.")
    if short := int(((lists.lengths > 0) & (lists.lengths < depth)).sum()):
        notes.append(f"Shorter than the cut-off of {depth}: {plural(short, 'list')}.")

    served = record.model_name if record.model_name in record.fitted else run.variant
    keys = {served: record.trained[run.variant]} | record.fitted
    models = {n: {s: run.store.open(k) for s, k in seeds.items()} for n, seeds in keys.items()}
    evidence = Evidence(dataset, config, models)
    ours = by_user([per_user(ranks, evidence.metric)], dataset.test.users)
    comparisons = {}
    for name, seeds in models.items():
        interval = paired_interval(ours, evidence.scores(seeds).mean(0, keepdims=True), len(models))
        comparisons[name] = {"against": name} | described(interval, evidence.metric, 1)
    return {
        "test": summarise(ranks, config.evaluation.reported),
        "models": {name: evidence.metrics(seeds)["test"] for name, seeds in models.items()},
        "comparisons": comparisons,
        "targets": len(lists),
        "notes": notes,
    }


def ranks_in_lists(lists: Sequences, dataset: Dataset) -> Ints:
    """As in our own rankings, a history's items take no place where they cannot come again."""
    test, size = dataset.test, len(dataset.with_later_items().items) + 1
    if dataset.mask_history:
        seen = test.histories.owners * size + test.histories.items
        lists = lists.keep(~np.isin(lists.owners * size + lists.items % size, seen))
    hits, ranks = lists.items == test.targets[lists.owners], np.full(len(lists), MISS)
    np.minimum.at(ranks, lists.owners[hits], lists.positions[hits] + 1)
    return ranks


def _lists_by_target(source: Source, dataset: Dataset) -> Sequences:
    log, by_row = _read(source)
    items = _decoded(log.items, dataset.with_later_items().items)
    if (items == UNKNOWN).all():
        raise UserError(
            f"The lists hold none of the run's items, such as {dataset.items.ids[0]!r}."
        )
    lists = Sequences(
        items[log.sequences.items], np.append(log.sequences.offsets, len(log.sequences.items))
    )
    test, labels = dataset.test, log.users.ids
    several = bool((np.diff(test.users) == 0).any())
    if by_row or (several and all("#" in label for label in labels)):
        numbers = Vocabulary(label.rpartition("#")[2] for label in labels)
        rows = _decoded(numbers, Vocabulary(map(str, range(1, len(test.users) + 1))))
        if (rows == UNKNOWN).any():
            raise UserError(
                f"The test rows are numbered from 1 to {len(test.users):,}, and the lists name "
                f"{labels[rows.argmin()]!r}."
            )
    elif several:
        raise UserError(
            "Some users have several test targets, so a list must name its own. Add a column "
            "`row`: the history's place in the exported test file, from 1."
        )
    else:
        rows = _decoded(log.users, Vocabulary(dataset.users.ids[test.users]))
    if (rows == UNKNOWN).all():
        raise UserError(
            f"No list is for a test user, such as {dataset.users.ids[test.users[0]]!r}."
        )
    # A target without a list gets the empty one at the end.
    own = np.full(len(test.users), len(labels))
    own[rows[rows != UNKNOWN]] = np.flatnonzero(rows != UNKNOWN)
    return lists.take(own)


def _decoded(given: Vocabulary, known: Vocabulary) -> Ints:
    """Some exports percent-encode their ids."""
    plain = known.encode(given.ids)
    return np.where(plain == UNKNOWN, known.encode(map(unquote, given.ids)), plain)


def _read(source: Source) -> tuple[Log, bool]:
    """Each list best first, by `rank`, `score` or the file's order, and whether it has a `row`."""
    config = DataConfig(
        time="off", event="off", history="off", ties="file-order", duplicates="keep", where=("all",)
    )
    if isinstance(source, pd.DataFrame):
        names = list(map(str, source.columns))
    else:
        with reading(path := Path(source).expanduser()):
            names = open_table(path, config, log_roles(config)).names
    columns = {key(name): name for name in names}
    order = columns.get("rank") or columns.get("score") or "off"
    if "rank" not in columns and order != "off":  # A masked item scores -inf, and is in no list.
        config = replace(config, where=(f'{order} != "-inf" and {order} != "-infinity"',))
    log = load_histories(source, replace(config, user=columns.get("row"), time=order))
    if "score" in columns and "rank" not in columns:
        whole = log.sequences
        best_first = whole.offsets[whole.owners] + whole.remaining
        log = replace(log, sequences=whole.gather(best_first, whole.offsets))
    return log, "row" in columns
