"""The commands' results, for a person at a terminal."""

from collections.abc import Iterable, Sequence
from shlex import quote
from statistics import stdev
from typing import Any

from rich.console import Console

from dr4sr.progress import printable
from dr4sr.ranks import rank

Result = dict[str, Any]
output = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=rank() != 0)


def line(text: str = "") -> None:
    output.print(printable(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Plain columns, which are never cut to fit the terminal."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def inspection(result: Result) -> None:
    line("{name}: {users:,} users, {items:,} items, {interactions:,} interactions".format(**result))
    for note in result["notes"]:
        line(f"- {note}")
    if "sequences" in result:
        table(["user", "items"], [[u, " ".join(items)] for u, items in result["sequences"].items()])


def patterns(result: Result) -> None:
    table(["length", "patterns"], [[n, f"{count:,}"] for n, count in result["by_length"].items()])
    line("{patterns:,} patterns and {pairs:,} pairs of a sequence and a pattern.".format(**result))


def regenerator(result: Result) -> None:
    shares = ", ".join(f"{share:.0%}" for share in result["memory_shares"])
    line(
        f"The regenerator's loss is {result['loss']:.3f}. Its memories take {shares} of the pairs."
    )
    line(f"It is in {result['path']}")


def _diversity(summary: Result) -> None:
    line(
        "Of a source's outputs, {distinct_share:.0%} are distinct; copies of one memory would "
        "give {distinct_share_of_one_memory:.0%}.".format(**summary)
    )


def regenerated(result: Result) -> None:
    generated = ", of which {generated:,} are generated" * ("generated" in result)
    line(f"{{sequences:,}} sequences of {{variant}}{generated}.".format(**result))
    if generated:
        _diversity(result)
    line(f"The regenerated set is in {result['path']}")


def _figures(scores: Result, split: str = "test") -> list[str]:
    spread = scores.get("deviation", {}).get(split, {})
    return [
        f"{mean:.4f}" + (f" ±{spread[name]:.4f}" if spread else "")
        for name, mean in scores[split].items()
    ]


def _lists(result: Result) -> None:
    for variant, row in result.get("diversity", {}).items():
        cells = [
            [
                method,
                f"{facts['strength']:g}",
                *(f"{value:.4f}" for value in facts["test"].values()),
            ]
            for method, facts in row["methods"].items()
        ]
        line()
        table([f"{variant} on test", "strength", *row["methods"]["plain"]["test"]], cells)
        if "chosen" in row:
            line(f"Most diverse within the budget on validation, so in use: {row['chosen']}.")


def trained(result: Result) -> None:
    splits = ("validation", "test")
    rows = [[split, *_figures(result, split)] for split in splits]
    for blend in result.get("blends", {}).values():
        rows += [[f"{split}, blended with rules", *_figures(blend, split)] for split in splits]
    table([result["variant"], *result["test"]], rows)
    _lists(result)
    if result["served"]:
        line(f"The model is in {result['run']}")
    else:
        line("{run} goes on serving its earlier model. To serve this one:".format(**result))
        line(
            f"dr4sr promote {quote(result['run'])} {result['variant']} --record {result['record']}"
        )


def promoted(result: Result) -> None:
    line("{run} now serves {model} on {variant}, from record {record}.".format(**result))


def report(result: Result) -> None:
    line(f"The report is in {result['report']}")


def comparison(result: Result) -> None:
    def judged(gain: Result | None) -> str:
        return "{verdict} ({low:+.4f} to {high:+.4f})".format(**gain) if gain else ""

    columns = [result[key] for key in ("comparisons", "against_original") if result.get(key)]
    against = [
        "{metric} against {against}".format(**next(iter(gains.values()))) for gains in columns
    ]
    blends = {f"{name}, blended with rules": row for name, row in result.get("blends", {}).items()}
    baselines = {f"{name} (baseline)": row for name, row in result["baselines"].items()}
    rows = [
        [name, *_figures(scores), *(judged(gains.get(name)) for gains in columns)]
        for name, scores in (result["variants"] | blends | baselines).items()
    ]
    line(f"\n{result['summary']}\n")
    table(["test", *result["variants"]["original"]["test"], *against], rows)
    _lists(result)
    line()
    why = (
        ", since nothing beat it beyond noise" if result["chosen"] == "original" and columns else ""
    )
    refitted = " It was trained again on all the data, and is served." if result["refitted"] else ""
    line(f"Chosen on validation: {result['chosen']}{why}.{refitted}")
    if "regeneration" in result:
        _diversity(result["regeneration"])
    if "regenerated" in result:
        line(f"The regenerated set is in {result['regenerated']}")
    if "report" in result:
        report(result)


def tuned(result: Result) -> None:
    comparison(result)
    line(
        "The recipe is in {recipe}. To serve its model, which is already trained:".format(**result)
    )
    line(f"dr4sr run DATA --config {quote(result['recipe'])} --out {quote(result['run'])}")


def evaluated(result: Result) -> None:
    rows = [["your lists", *_figures(result), ""]]
    for name, gain in result["comparisons"].items():
        words = {"helped": "better", "hurt": "worse"}.get(gain["verdict"], gain["verdict"])
        judged = "{words} ({low:+.4f} to {high:+.4f})".format(words=words, **gain)
        rows.append([name, *_figures(result["models"], name), judged])
    table(["test", *result["test"], f"your lists' {gain['metric']} is"], rows)
    for note in result["notes"]:
        line(note)


def lists(result: Result) -> None:
    if "path" in result:
        line(f"{result['rows']:,} rows for {result['histories']:,} users: {result['path']}")
    elif "users" in result:
        for user, items in zip(result["users"], result["items"], strict=True):
            print("\t".join(printable(cell).replace("\n", "\\n") for cell in (user, *items)))
    else:
        columns = {"item": result["items"], "score": [f"{score:.4f}" for score in result["scores"]]}
        columns |= {"name": result["names"]} if "names" in result else {}
        table(list(columns), zip(*columns.values(), strict=True))


def exported(result: Result) -> None:
    if "train" not in result:
        line("The model of {variant}, and its items, are in {path}".format(**result))
        return
    table(["source", result["unit"]], [[name, f"{n:,}"] for name, n in result["by_source"].items()])
    draws = ", from {draws} draws".format(**result) if result["draws"] > 1 else ""
    line("{train:,} training {unit} of {variant}".format(**result) + f"{draws}.")
    if result["refitted"]:
        line("It is made from all the data, and nothing is held out.")
    else:
        line(
            "{validation:,} validation and {test:,} test items come with it. "
            "Do not split it again.".format(**result)
        )
    line(f"The export is in {result['path']}")
    for note in result["notes"]:
        line(note)


def simulation(result: Result) -> None:
    for measure in ("precision", "diversity"):
        curves = [agent[measure] for agent in result["agents"].values()]
        rounds = zip(*(curve["by_round"] for curve in curves), strict=True)
        rows = [(f"round {number}", values) for number, values in enumerate(rounds, 1)]
        rows.append(("mean", tuple(curve["mean"] for curve in curves)))
        if result["seeds"] > 1:
            rows.append(
                ("deviation over seeds", tuple(stdev(curve["by_seed"]) for curve in curves))
            )
        cells = [[label, *(f"{value:.3f}" for value in values)] for label, values in rows]
        table([measure, *result["agents"]], cells)
        line()
    advice = " Add --seeds 3 to see the seed variance." if result["seeds"] == 1 else ""
    line(f"These users are simulated, so the figures only compare the agents.{advice}")


def reproduced(result: Result) -> None:
    from dr4sr.tables.formats import blocks

    line(result["title"])
    for caption, header, rows in blocks(result):
        line(f"\n{caption}\n")
        table(header, rows)
    line(f"\nWritten to {', '.join(result['files'])}")
