"""The `simulate` command."""

from statistics import stdev
from typing import Any

import dr4sr
from dr4sr.cli import show
from dr4sr.cli.app import STAGE_OPTIONS, Data, Result, command

_UNUSED = ("alpha", "beta", "gamma", "jobs")


def _show(result: Result) -> None:
    for measure in ("precision", "diversity"):
        curves = [agent[measure] for agent in result["agents"].values()]
        rounds = zip(*(curve["by_round"] for curve in curves), strict=True)
        rows = [(f"round {number}", values) for number, values in enumerate(rounds, 1)]
        rows.append(("mean", tuple(curve["mean"] for curve in curves)))
        if result["seeds"] > 1:
            rows.append(("deviation over seeds", tuple(stdev(one["by_seed"]) for one in curves)))
        cells = [[label, *(f"{value:.3f}" for value in values)] for label, values in rows]
        show.table([measure, *result["agents"]], cells)
        show.line()
    advice = " Add --seeds 3 to see how much is luck." if result["seeds"] == 1 else ""
    show.line(f"These users are simulated, so the figures only compare the agents.{advice}")


@command(_show, {name: facts for name, facts in STAGE_OPTIONS.items() if name not in _UNUSED})
def simulate(data: Data, **options: Any) -> Result:
    """Compare D2RL, C2UCB and a static list on users simulated from a log."""
    return dr4sr.simulate(data, **options)
