"""The CSV of measured cells, and the published figures that stand beside them."""

import csv
import io
import math
import subprocess
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

import dr4sr
from dr4sr.artifacts.files import write_bytes
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError
from dr4sr.evaluation.metrics import JUDGED_BY, METRICS, summarise
from dr4sr.tables.plan import Cell, Line
from dr4sr.tables.ranks import write_ranks

# The last column came with the second format, and is empty in a row of the first.
VALIDATION = f"validation {JUDGED_BY}"
COLUMNS = (*Line._fields, "seed", *METRICS, "seconds", "commit", VALIDATION)
Figures = dict[str, float]


def read_rows(path: Path) -> dict[Cell, Figures]:
    if not path.exists():
        return {}
    text = path.read_text("utf-8-sig", errors="replace")
    reader, rows = csv.DictReader(io.StringIO(text)), {}
    if reader.fieldnames and tuple(reader.fieldnames) not in (COLUMNS, COLUMNS[:-1]):
        raise UserError(f"{path} is no file of rows: its first line must be {','.join(COLUMNS)}")
    for row in reader:
        try:
            cell = Cell(Line(*(row[name] for name in Line._fields)), int(row["seed"]))
            rows[cell] = {metric: float(row[metric]) for metric in METRICS}
            rows[cell] |= {VALIDATION: float(row[VALIDATION])} if row.get(VALIDATION) else {}
            whole = all(map(math.isfinite, rows[cell].values()))
        except TypeError, ValueError:
            whole = False
        if not whole:
            raise UserError(
                f"{path}, line {reader.line_num} lacks a seed or a metric. Mend it, or delete it "
                "to have that cell saved again."
            )
    return rows


def append_row(
    path: Path,
    cell: Cell,
    ranks: Ints,
    seconds: float,
    commit: str,
    users: Ints | None = None,
    validation: float | None = None,
) -> Figures:
    """Add a cell, unless another process already has, and return the figures that the file holds.

    The file is replaced whole, under a lock.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        saved = read_rows(path)
        if cell in saved:
            return saved[cell]
        write_ranks(path, cell, ranks, users)
        test, text = summarise(ranks), io.StringIO()
        earlier = path.read_text("utf-8-sig").rstrip().splitlines()[1:] if saved else []
        text.write("\n".join([",".join(COLUMNS), *earlier]) + "\n")
        metrics = [f"{test[metric]:.6f}" for metric in METRICS]
        row = [*cell.line, cell.seed, *metrics, f"{seconds:.1f}", commit]
        row.append("" if validation is None else f"{validation:.6f}")
        csv.writer(text, lineterminator="\n").writerow(row)
        write_bytes(path, text.getvalue().encode())
        return test


def current_commit() -> str:
    """The commit of the checkout that the package lies in, or else its version."""
    root = Path(dr4sr.__file__).parents[1]
    if (root / ".git").exists():
        try:
            command = ["git", "rev-parse", "--short", "HEAD"]
            return subprocess.check_output(command, cwd=root, text=True).strip()
        except OSError, subprocess.CalledProcessError:
            pass
    return version("dr4sr")


def published() -> dict[tuple[str, str, str], Figures]:
    """By dataset, model and variant: tables 3 and 4 of Yin et al., KDD 2024 (arXiv 2405.17795).

    The sweeps' points are from the notebooks in the authors' repository.
    """
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        return {
            (row["dataset"], row["model"], row["variant"]): {
                metric: float(row[metric]) for metric in METRICS if row[metric]
            }
            for row in csv.DictReader(file)
        }
