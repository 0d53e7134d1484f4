"""The test ranks behind each saved row, kept beside the rows so that intervals need no run."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import check_format, damaged, read_table, write_table
from dr4sr.data.fingerprints import digest
from dr4sr.data.sequences import Ints
from dr4sr.evaluation.metrics import DEPTH, JUDGED_BY, per_user, summarise
from dr4sr.experiment.comparison import by_user
from dr4sr.experiment.intervals import Scores
from dr4sr.tables.plan import Cell

FORMAT = 1


def write_ranks(rows: Path, cell: Cell, ranks: Ints, users: Ints | None = None) -> None:
    about = {"format": str(FORMAT), "cell": json.dumps(cell.line._asdict() | {"seed": cell.seed})}
    columns = {"rank": np.minimum(ranks, DEPTH + 1).astype(np.int8)}
    several = {"user": users} if users is not None and (np.diff(users) == 0).any() else {}
    write_table(_path(rows, cell), pa.table(columns | several, metadata=about))


def read_scores(rows: Path, cell: Cell, row: Mapping[str, float]) -> Scores | None:
    """Each user's score. None unless the ranks give this very row, which may have been edited."""
    path = _path(rows, cell)
    if not path.exists():
        return None
    try:
        table = read_table(path)
        check_format(path, int(table.schema.metadata[b"format"]), FORMAT)
        ranks = np.array(table["rank"], np.int64)
    except (OSError, pa.ArrowException, KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from None
    figures = summarise(ranks)
    if not all(math.isclose(figures[m], row[m], abs_tol=1e-6) for m in figures):
        return None
    users = np.array(table["user"]) if "user" in table.column_names else None
    return by_user([per_user(ranks, JUDGED_BY)], users)[0]


def _path(rows: Path, cell: Cell) -> Path:
    # A model or a preset can be named in ways that a file cannot.
    return rows.with_name(f"{rows.stem}.ranks") / f"{cell.line.dataset}-{digest(cell)}.parquet"
