"""A reproduced table as Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from dr4sr.evaluation.metrics import JUDGED_BY, METRICS
from dr4sr.experiment.comparison import ONE_SEED
from dr4sr.tables.plan import Line
from dr4sr.tables.rows import VALIDATION

Result = Mapping[str, Any]
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",
    "γ": r"$\gamma$",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
}


class Block(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]


def notes(result: Result) -> dict[str, str]:
    """A number for each set of changed settings."""
    changed = dict.fromkeys(line["preset"] for line in result["lines"] if "[" in line["preset"])
    return {preset: f" ({number})" for number, preset in enumerate(changed, 1)}


def explain_notes(result: Result) -> str:
    """Changes that several notes all have are given once."""
    changes = {mark: name.partition("[")[2][:-1].split(" ") for name, mark in notes(result).items()}
    lists = list(changes.values())
    shared = [one for one in lists[0] if all(one in own for own in lists)] if lists[1:] else []
    text = f" All numbered rows have {' '.join(shared)}." if shared else ""
    for mark, own in changes.items():
        rest = " ".join(change for change in own if change not in shared)
        text += f"{mark} Run with {rest or 'no other change'}."
    return text


def escape_markdown(words: str) -> str:
    return re.sub(r"([\\`*|<$]|\](?=\())", r"\\\1", words)


def escape_latex(words: str) -> str:
    return words.translate(str.maketrans(_LATEX))


def blocks(result: Result) -> list[Block]:
    """The figures, then any comparisons. Changed settings get a number and a note."""
    lines = result["lines"]
    marks = notes(result)

    def names(line: Result) -> list[str]:
        return [line["dataset"], line["model"], line["variant"] + marks.get(line["preset"], "")]

    published = any(line["paper"] for line in lines)
    caption = f"Test metrics under the {result['preset']} preset, as means over seeds"
    if published:
        caption += ", with the paper's in brackets. "
        caption += f"'Of paper' is our {JUDGED_BY} as a share of theirs"
    caption += ". Choose settings by the validation column."
    caption += explain_notes(result)
    header = ["dataset", "model", "variant"]
    columns = [*header, "seeds", VALIDATION, *METRICS, *["of paper"] * published]
    rows = [[*names(line), *_figures(line)][: len(columns)] for line in lines]
    found = [Block(caption, columns, rows)]
    if comparisons := result["comparisons"]:
        caption = (
            f"Paired differences in test {JUDGED_BY}. The 95% intervals cover users and seeds, and "
            "are Bonferroni-corrected within each dataset and model."
        )
        if any(gain.get("provisional") for gain in comparisons):
            caption += f" {ONE_SEED}"
        if any("verdict" not in gain for gain in comparisons):
            caption += " An empty answer lacks a cell, or the ranks behind its rows."
        asked = ["question"] if comparisons[0]["question"] else []
        rows = [
            [*(gain[key] for key in asked), *names(gain), *_judged(gain)] for gain in comparisons
        ]
        header = [*asked, *header, "against", "seeds", "difference", "interval", "verdict"]
        found.append(Block(caption, header, rows))
    return found


def _figures(line: Result) -> list[str]:
    ours, paper = line["ours"], line["paper"]
    cells = [
        ((f"{ours[m]:.4f}" if ours else "") + (f" [{paper[m]:.4f}]" if m in paper else "")).strip()
        for m in METRICS
    ]
    share = f"{ours[JUDGED_BY] / paper[JUDGED_BY]:.1%}" if ours and paper else ""
    validation = "".join(f"{score:.4f}" for score in line["validation"].values())
    return [str(line["seeds"] or ""), validation, *cells, share]


def _judged(gain: Result) -> list[str]:
    if "verdict" not in gain:
        return [gain["against"], "", "", "", ""]
    interval = "{low:+.4f} to {high:+.4f}".format(**gain)
    verdict = gain["verdict"] + (" (provisional)" if gain["provisional"] else "")
    return [gain["against"], str(gain["seeds"]), f"{gain['mean']:+.4f}", interval, verdict]


def as_markdown(result: Result) -> str:
    text = escape_markdown
    parts = [f"## {result['title']}"]
    for caption, header, rows in blocks(result):
        table = [header, ["---"] * len(header), *rows]
        parts += [text(caption), "\n".join(f"| {' | '.join(map(text, row))} |" for row in table)]
    return "\n\n".join(parts) + "\n"


def as_latex(result: Result) -> str:
    text = escape_latex
    parts = ["% Needs the booktabs and graphicx packages."]
    for caption, header, rows in blocks(result):
        first, *rest = (" & ".join(map(text, row)) + r" \\" for row in (header, *rows))
        parts += [
            r"\begin{table*}",
            rf"\caption{{{text(result['title'])}. {text(caption)}}}",
            r"\resizebox{\textwidth}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(header)}}}",
            *(r"\toprule", first, r"\midrule", *rest, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    return "\n".join(parts) + "\n"


def as_csv(result: Result) -> str:
    text, names = io.StringIO(), (*Line._fields, "seeds")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [*names, *(f"{whose}{m}" for m in METRICS for whose in ("", "paper ")), VALIDATION]
    )
    for line in result["lines"]:
        figures = [line[whose].get(m) for m in METRICS for whose in ("ours", "paper")]
        figures.append(line["validation"].get(JUDGED_BY))
        cells = ("" if figure is None else round(figure, 6) for figure in figures)
        writer.writerow([*(line[name] for name in names), *cells])
    return text.getvalue()


FORMATS = {"md": as_markdown, "tex": as_latex, "csv": as_csv}
