"""Next items for raw histories, in the user's own ids."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeAlias, Unpack

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from dr4sr.config.load import changed
from dr4sr.config.options import (
    SHORTHANDS,
    Columns,
    DiversityOptions,
    LoadOptions,
    ReadingOptions,
    Run,
    ServedSeed,
    ServedVariant,
)
from dr4sr.config.schema import Config
from dr4sr.data.dataset import Dataset
from dr4sr.data.load import Source, load_histories
from dr4sr.data.log import Log, Marks, plural
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import chunk_bounds
from dr4sr.errors import UserError, unknown
from dr4sr.evaluation.scorer import Scorer, masked_scores, rows_per_block
from dr4sr.models.model import Model
from dr4sr.recommender.candidates import top_candidates
from dr4sr.recommender.histories import Histories, Reader, as_id
from dr4sr.recommender.index import ItemIndex
from dr4sr.recommender.loading import as_read_by
from dr4sr.recommender.reranking import Rerankers, diversity_config, stored_reranker
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.rerank.base import Reranker
from dr4sr.training.devices import choose_device

_ROWS_PER_CHUNK = 4096
_SLOTS_PER_TABLE = 1 << 19
Id: TypeAlias = str | int
HistoryInput: TypeAlias = (
    Iterable[Id] | Iterable[Iterable[Id]] | Mapping[Any, Iterable[Id]] | Source
)


class UnknownItems(UserWarning):
    """Some ids were left out, because the run has never seen them. `items` lists them all."""

    def __init__(self, items: list[str]) -> None:
        shown = ", ".join(f"{item!r:.60}" for item in items[:5]) + (", ..." if items[5:] else "")
        super().__init__(f"Left out {plural(len(items), 'unknown item')}: {shown}")
        self.items = items


@dataclass(frozen=True)
class Lists:
    """[histories, k], best first. A list that is short of items ends in scores of -inf."""

    items: Ints
    scores: NDArray[np.float32]


def _check_length(k: Any) -> None:
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise UserError(f"k must be a whole number from 1, not {k!r:.60}.")


class Recommender:
    """Next items for any history, in your own ids. `Recommender.load` makes one."""

    def __init__(self, scorer: Scorer, dataset: Dataset, config: Config, variant: str) -> None:
        dataset = dataset.with_later_items() if scorer.item_count > len(dataset.items) else dataset
        self.scorer, self.dataset, self.config, self.variant = scorer, dataset, config, variant
        # How lists are diversified, if they are.
        self.method: str | None = None
        self.reranker: Reranker | None = None
        self.item_index: ItemIndex | None = None
        self._index = {item: index for index, item in enumerate(dataset.items.ids)}
        counts = np.bincount(dataset.train.items, minlength=len(dataset.items))
        self._popularity = torch.from_numpy(counts / counts.sum()).float()

    @classmethod
    def load(
        cls,
        run: Run,
        variant: ServedVariant = None,
        seed: ServedSeed = None,
        **options: Unpack[LoadOptions],
    ) -> Recommender:
        """Open the model that a run serves, or another of its models. It never trains or writes."""
        for name in options.keys() - LoadOptions.__annotations__.keys():
            raise unknown("option", name, LoadOptions.__annotations__)
        stored, blend = StoredRun(run, options.get("model")), options.get("blend")
        model = stored.select(variant, seed, options.get("refitted"), blend)
        dial = {name: options.get(name) for name in DiversityOptions.__annotations__}
        config, scorer = diversity_config(model, dial), model.load()
        recommender = cls(scorer, model.dataset, config, model.variant)
        if config.diversify.reranks:
            items = recommender.dataset.catalogue.categories, scorer.item_vectors()
            rerankers = Rerankers(config.diversify, config.rerank, *items)
            validated = stored.select(variant, seed, blend=blend).stage
            recommender.method, recommender.reranker = stored_reranker(
                rerankers, stored.store, model.stage, validated, options.get("strength")
            )
        if options.get("index"):
            recommender.item_index = ItemIndex.of(scorer, as_read_by(scorer, model.dataset).train)
        return recommender.to(choose_device(options.get("device") or "cpu"))

    def to(self, device: torch.device) -> Recommender:
        """Move a network. A baseline, the index and the re-ranker stay on the CPU."""
        if isinstance(self.scorer, Model):
            self.scorer.to(device)
        return self

    @property
    def diversity(self) -> dict[str, Any]:
        """For a JSON answer: the method and the strength, if lists are diversified."""
        if self.reranker is None:
            return {}
        return {"diversify": self.method, "strength": self.reranker.strength}

    def recommend(
        self,
        histories: HistoryInput,
        k: int = 10,
        allow: Iterable[Id] | None = None,
        deny: Iterable[Id] | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """A row for each `user` and `rank`, with the `item` and its `score`.

        `histories` is one list of ids (oldest first), many such lists, a mapping from users to
        them, or a log as a DataFrame or a path. A log is read as the run's own was, but for
        `reading`. `allow` keeps only its items, and `deny` removes its own.
        """
        return pd.concat(self.stream(histories, k, allow, deny, **reading), ignore_index=True)

    def stream(
        self,
        histories: HistoryInput,
        k: int = 10,
        allow: Iterable[Id] | None = None,
        deny: Iterable[Id] | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Iterator[pd.DataFrame]:
        """The table of `recommend` in parts, each computed when it is asked for."""
        reader = self.reader()
        given, closed = self.read(reader, histories, **reading), self.closed(reader, allow, deny)
        if reader.unknown:
            warnings.warn(UnknownItems(reader.unknown), stacklevel=3)
        return (self.table(given, part, lists) for part, lists in self.parts(given, k, closed))

    @torch.no_grad()
    def similar(self, item: Id, k: int = 10) -> pd.DataFrame:
        """A row for each `rank` of an item's neighbours, with the `item` and its `score`."""
        _check_length(k)
        if not isinstance(self.scorer, Model):
            raise UserError("Only a network has item vectors, and this is a baseline or a blend.")
        own = self._index.get(as_id(item))
        if own is None:
            raise UserError(f"This run has no item {as_id(item)!r:.60}.")
        scores = self.scorer.similarity.closeness(self.scorer.table().vectors, own).cpu()
        scores[own] = -torch.inf
        items, best = top_candidates(scores[None], min(k, len(scores) - 1))
        texts = {column: texts.take(items[0].numpy()) for column, texts in self._texts.items()}
        ranks = np.arange(1, items.shape[1] + 1)
        return pd.DataFrame({"rank": ranks, **texts, "score": best[0].numpy()})

    def history(self, user: Id) -> list[str]:
        """A user's items in the run's log, oldest first, with the held-out ones."""
        return self.dataset.with_later_items().items.decode(self.dataset.whole[self._user(user)])

    def stored(self, user: Id) -> Histories:
        """That history as the model reads it, with its times if it needs them."""
        dataset, users = self.dataset, np.array([self._user(user)])
        whole = as_read_by(self.scorer, dataset).whole.take(users)
        known = whole.keep(whole.items < len(dataset.items))
        return Histories(pd.Index([as_id(user)]), known, whole.lengths - known.lengths, users)

    def _user(self, user: Id) -> int:
        if (number := int(self.dataset.users.encode([as_id(user)])[0])) < 0:
            raise UserError(f"This run has no user {as_id(user)!r:.60}.")
        return number

    def reader(self) -> Reader:
        return Reader(self._index, self.dataset.users)

    def read(self, reader: Reader, histories: HistoryInput, **reading: Any) -> Histories:
        if isinstance(histories, str | os.PathLike | pd.DataFrame):
            return reader.log(self.read_log(histories, **reading))
        if any(reading.values()):
            raise UserError(f"Only a log takes {', '.join(filter(reading.get, reading))}.")
        return reader.lists(histories)

    def read_log(
        self, log: Source, settings: Mapping[str, Any] | None = None, **columns: Any
    ) -> Log:
        """As the run's own log was read, but for `user`, `item`, `time`, `event` and `settings`."""
        changes = dict(settings or {})
        for name, column in columns.items():
            if name not in Columns.__annotations__:
                raise unknown("option", name, [*Columns.__annotations__, "settings"])
            if column is not None:
                changes[SHORTHANDS[name]] = column
        return load_histories(log, changed(self.config, changes).data)

    def closed(
        self, reader: Reader, allow: Iterable[Id] | None, deny: Iterable[Id] | None
    ) -> Marks | None:
        """The items that no list may hold."""
        if allow is None and deny is None:
            return None
        closed = np.full(len(self._index), allow is not None)
        closed[reader.known(() if allow is None else allow, "allow")] = False
        closed[reader.known(() if deny is None else deny, "deny")] = True
        return closed

    def parts(
        self, given: Histories, k: int, closed: Marks | None
    ) -> Iterator[tuple[slice, Lists]]:
        """The lists of one run of histories after another, in memory that does not grow."""
        _check_length(k)
        size = max(_SLOTS_PER_TABLE // min(k, len(self._index)), 1)
        parts = [slice(start, start + size) for start in range(0, len(given.users) or 1, size)]
        return (
            (part, self.lists(given.sequences.take(part), given.users[part], k, closed))
            for part in parts
        )

    @torch.no_grad()
    def lists(
        self,
        histories: Sequences,
        users: Ints,
        k: int,
        closed: Marks | None = None,
        denied: Sequences | None = None,
    ) -> Lists:
        """No list holds a `closed` item, nor one of those `denied` to its own history."""
        shape = (len(histories), min(k, len(self._index)))
        lists = Lists(np.zeros(shape, np.int64), np.full(shape, -np.inf, np.float32))
        count = max(shape[1], self.reranker.config.candidates) if self.reranker else shape[1]
        for rows, items, scores in self._candidates(histories, users, count, closed, denied):
            if self.reranker is not None:
                items, scores = self.reranker(items, scores, shape[1])
            lists.items[rows], lists.scores[rows] = items.numpy(), scores.float().numpy()
        return lists

    def _candidates(
        self,
        histories: Sequences,
        users: Ints,
        count: int,
        closed: Marks | None,
        denied: Sequences | None,
    ) -> Iterator[tuple[Ints, Tensor, Tensor]]:
        """Some histories at a time, with their best items and scores."""
        left = np.ones(len(histories), bool)
        if self.item_index is not None:
            barred = [histories] * self.dataset.mask_history + ([] if denied is None else [denied])
            for rows, queries in self._queries(histories, users, left):
                hidden = [lists.take(rows) for lists in barred]
                full, items, scores = self.item_index.candidates(
                    queries.cpu(), count, closed, hidden
                )
                # A history for which the index has too few items is ranked exactly.
                left[rows[full]] = False
                yield rows[full], items, scores
        for rows, scores in self._scores(histories, users, left):
            if closed is not None:
                scores.masked_fill_(torch.from_numpy(closed).to(scores.device), -torch.inf)
            if denied is not None:
                own = denied.take(rows)
                scores[torch.from_numpy(own.owners), torch.from_numpy(own.items)] = -torch.inf
            items, scores = top_candidates(scores, count)
            yield rows, items.cpu(), scores.cpu()

    def _queries(
        self, histories: Sequences, users: Ints, asked: Marks
    ) -> Iterator[tuple[Ints, Tensor]]:
        """Some of the `asked` histories at a time, apart from the empty ones."""
        others = np.flatnonzero(asked & (histories.lengths > 0))
        costs = np.minimum(histories.lengths[others], self.config.model.max_length)
        for low, high in pairwise(chunk_bounds(costs, _ROWS_PER_CHUNK)):
            rows = others[low:high]
            seen, known = histories.take(rows), users[rows]
            yield rows, self.scorer.encode(seen, known if (known >= 0).any() else None)

    def _scores(
        self, histories: Sequences, users: Ints, asked: Marks
    ) -> Iterator[tuple[Ints, Tensor]]:
        """Some of the `asked` histories at a time, with their scores over the catalogue."""
        size, empty = rows_per_block(len(self._index)), np.flatnonzero(histories.lengths == 0)
        for start in range(0, len(empty), size):
            rows = empty[start : start + size]
            yield rows, self._popularity.repeat(len(rows), 1)
        for rows, queries in self._queries(histories, users, asked):
            size = rows_per_block(len(self._index), queries.is_cpu)
            for start in range(0, len(rows), size):
                block = slice(start, start + size)
                hidden = histories.take(rows[block]) if self.dataset.mask_history else None
                yield rows[block], masked_scores(self.scorer, queries[block], hidden)

    @cached_property
    def _texts(self) -> dict[str, pd.Index]:
        names = self.dataset.catalogue.names
        texts = {"item": self.dataset.items.ids, **({"name": names} if names else {})}
        return {column: pd.Index(values) for column, values in texts.items()}

    def table(self, given: Histories, part: slice, lists: Lists) -> pd.DataFrame:
        rows, places = np.nonzero(lists.scores > -np.inf)
        items = lists.items[rows, places]
        columns = {
            "user": given.labels[part].take(rows),
            "rank": places + 1,
            **{column: texts.take(items) for column, texts in self._texts.items()},
            "score": lists.scores[rows, places],
            "popular": given.sequences.lengths[part][rows] == 0,
            "unknown": given.unknown[part][rows],
        }
        return pd.DataFrame(columns)

    def plain(self, lists: Lists) -> dict[str, list[list[Any]]]:
        """Each list's `items`, `scores` and, where items have them, `names`, as JSON values."""
        sizes = (lists.scores > -np.inf).sum(1).tolist()
        rows = [row[:size] for row, size in zip(lists.items.tolist(), sizes, strict=True)]
        ids, names = self.dataset.items.ids, self.dataset.catalogue.names
        return {
            "items": [[ids[item] for item in row] for row in rows],
            "scores": [row[:size] for row, size in zip(lists.scores.tolist(), sizes, strict=True)],
            **({"names": [[names[item] for item in row] for row in rows]} if names else {}),
        }
