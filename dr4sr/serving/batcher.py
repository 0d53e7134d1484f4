"""Scoring together the requests that arrived while the model was busy. None waits for company."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.recommender.recommender import Recommender
from dr4sr.serving.requests import Question

Answer = dict[str, Any]


class Batcher:
    def __init__(self, recommender: Recommender, size: int) -> None:
        self._recommender, self._size = recommender, size
        self._waiting: asyncio.Queue[tuple[Question, asyncio.Future[Answer]]] = asyncio.Queue()

    async def ask(self, question: Question) -> Answer:
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait((question, future))
        return await future

    async def work(self) -> None:
        """Runs until it is cancelled. The model has a thread, so /health answers meanwhile."""
        while True:
            batch = [await self._waiting.get()]
            while len(batch) < self._size and not self._waiting.empty():
                batch.append(self._waiting.get_nowait())
            questions = [question for question, _ in batch]
            work = asyncio.to_thread(answer_all, self._recommender, questions)
            (answers,) = await asyncio.gather(work, return_exceptions=True)
            for number, (_, future) in enumerate(batch):
                if future.done():
                    continue
                if isinstance(answers, BaseException):
                    future.set_exception(answers)
                else:
                    future.set_result(answers[number])


def answer_all(recommender: Recommender, questions: Sequence[Question]) -> list[Answer]:
    groups = defaultdict(list)
    for number, question in enumerate(questions):
        groups[question.k, None if question.allow is None else question.allow.tobytes()].append(
            number
        )
    answers: dict[int, Answer] = {}
    for numbers in groups.values():
        alike = [questions[number] for number in numbers]
        answers.update(zip(numbers, _answer_alike(recommender, alike), strict=True))
    return [answers[number] for number in range(len(questions))]


def _answer_alike(recommender: Recommender, questions: list[Question]) -> list[Answer]:
    """Questions with the same `k` and `allow`."""
    first, closed = questions[0], None
    if first.allow is not None:
        closed = np.ones(len(recommender.dataset.items), bool)
        closed[first.allow] = False
    histories = _joined([question.history for question in questions])
    users, denied = np.array([q.user for q in questions]), _joined([q.deny for q in questions])
    columns = recommender.plain(recommender.lists(histories, users, first.k, closed, denied))
    return [
        {key: values[row] for key, values in columns.items()}
        | {"popular": not len(question.history), "unknown": question.unknown}
        for row, question in enumerate(questions)
    ]


def _joined(parts: list[Ints]) -> Sequences:
    return Sequences.from_lengths(np.concatenate(parts), [len(part) for part in parts])
