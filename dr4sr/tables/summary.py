"""From saved rows to a table's lines, and from the ranks behind them to verdicts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from dr4sr.evaluation.metrics import JUDGED_BY, METRICS
from dr4sr.experiment.comparison import described
from dr4sr.experiment.intervals import Scores, paired_interval
from dr4sr.tables.plan import Cell, Line, Question, Table
from dr4sr.tables.ranks import read_scores
from dr4sr.tables.rows import VALIDATION, Figures, published

Measured = dict[Line, dict[int, Figures]]


def measured_lines(planned: Sequence[Line], rows: Mapping[Cell, Figures]) -> Measured:
    """Each planned line's seeds. Rows with other changes to its preset get their own line."""
    measured: Measured = {}
    for line in planned:
        found: Measured = {}
        for cell in sorted(rows):
            if _unmarked(cell.line) == _unmarked(line):
                found.setdefault(cell.line, {})[cell.seed] = rows[cell]
        measured |= found or {line: {}}
    return measured


def _unmarked(line: Line) -> Line:
    return line._replace(preset=line.preset.partition("[")[0])


def beside_the_paper(table: Table, measured: Measured) -> list[dict[str, Any]]:
    """A table that is not the paper's has another loss, so the paper's figures do not compare."""
    paper = published() if table.preset == "paper" else {}
    return [
        {
            **line._asdict(),
            "seeds": len(seeds),
            "ours": {m: fmean(row[m] for row in seeds.values()) for m in METRICS if seeds},
            "deviation": {
                m: stdev(row[m] for row in seeds.values()) for m in METRICS if len(seeds) > 1
            },
            "validation": _validation(seeds),
            "paper": paper.get((line.dataset, line.model, line.variant), {}),
        }
        for line, seeds in measured.items()
    ]


def _validation(seeds: Mapping[int, Figures]) -> Figures:
    known = bool(seeds) and all(VALIDATION in row for row in seeds.values())
    return {JUDGED_BY: fmean(row[VALIDATION] for row in seeds.values())} if known else {}


def answers(table: Table, measured: Measured, rows: Path) -> list[dict[str, Any]]:
    """Like is compared with like: one dataset, model and set of changes, and the same seeds."""
    questions = table.questions or [
        Question(variant, table.against) for variant in table.variants if variant != table.against
    ]
    scores = {line: _scores(line, seeds, rows) for line, seeds in measured.items()}
    found = []
    for line in measured:
        for question in (asked for asked in questions if asked.variant == line.variant):
            ours, theirs = scores[line], scores.get(line._replace(variant=question.against), {})
            facts = line._asdict() | {"against": question.against, "question": question.text}
            if seeds := sorted(ours.keys() & theirs.keys()):
                first, second = (
                    np.stack([side[seed] for seed in seeds]) for side in (ours, theirs)
                )
                interval = paired_interval(first, second, len(questions))
                found.append(facts | described(interval, JUDGED_BY, len(seeds)))
            elif question.text:
                found.append(facts)
    return found


def _scores(line: Line, seeds: Mapping[int, Figures], rows: Path) -> dict[int, Scores]:
    found = {seed: read_scores(rows, Cell(line, seed), row) for seed, row in seeds.items()}
    return {seed: scores for seed, scores in found.items() if scores is not None}
