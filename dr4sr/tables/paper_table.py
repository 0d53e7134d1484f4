"""The table as a paper would print it: models in rows, and datasets across."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from dr4sr.evaluation.metrics import JUDGED_BY, METRICS
from dr4sr.tables.formats import Result, escape_latex, escape_markdown, explain_notes, notes

_CAPTION = (
    "Test metrics under the {preset} preset: the mean ± the standard deviation over seeds, where "
    "there are several. The best of each model is in bold. A star marks a gain in {metric} whose "
    "95% paired interval, Bonferroni-corrected within each dataset and model, lies above zero. "
    "The improvement is that of the best other variant over {against}."
)


class Entry(NamedTuple):
    text: str
    bold: bool = False
    star: bool = False


def _blocks(result: Result, published: bool) -> Iterator[list[list[Entry]]]:
    """The rows of each model."""
    columns = [(dataset, metric) for dataset in _datasets(result) for metric in METRICS]
    helped = {_key(gain) for gain in result["comparisons"] if gain.get("verdict") == "helped"}
    marks = notes(result)
    models: dict[str, dict[str, dict[str, Any]]] = {}
    for line in result["lines"]:
        variants = models.setdefault(line["model"] + marks.get(line["preset"], ""), {})
        variants.setdefault(line["variant"], {})[line["dataset"]] = line
    for model, variants in models.items():
        means = {
            name: [
                lines.get(dataset, {}).get("ours", {}).get(metric) for dataset, metric in columns
            ]
            for name, lines in variants.items()
        }
        best = [_best(column) for column in zip(*means.values(), strict=True)]
        rows: list[list[Entry]] = []
        for name, lines in variants.items():
            row = [Entry("" if rows else model), Entry(name)]
            for (dataset, metric), mean, top in zip(columns, means[name], best, strict=True):
                line = lines.get(dataset)
                star = line is not None and metric == JUDGED_BY and _key(line) in helped
                bold = mean is not None and mean == top
                row.append(Entry(_figure(line, metric, published) if line else "", bold, star))
            rows.append(row)
        if (reference := means.pop(result["against"], None)) and means:
            gains = map(_improvement, reference, zip(*means.values(), strict=True), strict=True)
            rows.append([Entry(""), Entry("improvement"), *map(Entry, gains)])
        yield rows


def _key(line: Mapping[str, Any]) -> tuple[str, ...]:
    return line["dataset"], line["model"], line["preset"], line["variant"]


def _datasets(result: Result) -> list[str]:
    return [name for name, _ in groupby(line["dataset"] for line in result["lines"])]


def _figure(line: Mapping[str, Any], metric: str, published: bool) -> str:
    parts = [f"{line['ours'][metric]:.4f}"] if line["ours"] else []
    parts += [f"± {line['deviation'][metric]:.4f}"] if line["deviation"] else []
    parts += [f"[{line['paper'][metric]:.4f}]"] if published and metric in line["paper"] else []
    return " ".join(parts)


def _best(means: tuple[float | None, ...]) -> float | None:
    """A figure that stands alone has beaten nothing."""
    measured = [mean for mean in means if mean is not None]
    return max(measured) if len(measured) > 1 else None


def _improvement(reference: float | None, others: tuple[float | None, ...]) -> str:
    measured = [mean for mean in others if mean is not None]
    return f"{max(measured) / reference - 1:+.1%}" if reference and measured else ""


def _caption(result: Result, published: bool) -> str:
    caption = _CAPTION.format(**result, metric=JUDGED_BY)
    caption += " Published figures are in brackets." if published else ""
    return caption + explain_notes(result)


def as_markdown(result: Result, published: bool) -> str:
    def cell(entry: Entry) -> str:
        text = escape_markdown(entry.text + "*" * entry.star)
        return f"**{text}**" if entry.bold else text

    names = (f"{dataset} {metric}" for dataset in _datasets(result) for metric in METRICS)
    header = ["model", "variant", *map(escape_markdown, names)]
    rows = (list(map(cell, row)) for block in _blocks(result, published) for row in block)
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
    return f"## {result['title']}\n\n{escape_markdown(_caption(result, published))}\n\n{table}\n"


def as_latex(result: Result, published: bool) -> str:
    def cell(entry: Entry) -> str:
        text = escape_latex(entry.text)
        return (rf"\textbf{{{text}}}" if entry.bold else text) + "$^{*}$" * entry.star

    datasets, width = _datasets(result), len(METRICS)
    across = (rf"\multicolumn{{{width}}}{{c}}{{{escape_latex(name)}}}" for name in datasets)
    starts = range(3, 3 + width * len(datasets), width)
    lines = [
        "% Needs the booktabs and graphicx packages.",
        r"\begin{table*}",
        rf"\caption{{{escape_latex(_caption(result, published))}}}",
        r"\resizebox{\textwidth}{!}{%",
        rf"\begin{{tabular}}{{ll{'c' * width * len(datasets)}}}",
        r"\toprule",
        " & ".join(["", "", *across]) + r" \\",
        " ".join(rf"\cmidrule(lr){{{start}-{start + width - 1}}}" for start in starts),
        " & ".join(["model", "variant", *METRICS * len(datasets)]) + r" \\",
    ]
    for block in _blocks(result, published):
        lines += [r"\midrule", *(" & ".join(map(cell, row)) + r" \\" for row in block)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table*}"]) + "\n"
