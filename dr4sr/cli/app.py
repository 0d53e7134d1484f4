"""The application, and the options that its commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from dr4sr.config.load import parse_assignments
from dr4sr.progress import say
from dr4sr.ranks import rank

app = typer.Typer(
    help="Regenerate a recommender's training set, and measure whether it helped.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
output = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=rank() != 0)

Result = dict[str, Any]
Data = Annotated[str, typer.Argument(help="toys, beauty, sports, yelp, demo, or a log's path.")]
Run = Annotated[Path, typer.Argument(help="A run's folder.")]

# Each is a keyword's type, its option and its help.
Shared = dict[str, tuple[Any, str, str]]
LOG_OPTIONS: Shared = {
    "user": (str, "--user", "The user column: its name, or its number from 1."),
    "item": (str, "--item", "The item column."),
    "time": (str, "--time", "The time column, or `off` for file order."),
    "event": (str, "--event", "The event type's column, or `off`."),
    "config": (Path, "--config", "A YAML recipe."),
    "settings": (list[str], "--set", "Any setting, as section.key=value. May be repeated."),
}
DIVERSITY_OPTIONS: Shared = {
    "diversify": (
        str,
        "--diversify",
        "mmr, mmr-max, dpp, dpp-cover, dpp-rbf, dpp-deep, dppnet or off.",
    ),
    "strength": (float, "--strength", "From 0, plain sorting, to 1, diversity alone."),
    "window": (int, "--window", "Items need differ only within this many neighbouring places."),
    "max_accuracy_loss": (str, "--max-accuracy-loss", "Such as 2%. It chooses the strength."),
}
STAGE_OPTIONS: Shared = {
    "out": (Path, "--out", "The run's folder. By default runs/NAME."),
    "preset": (str, "--preset", "default, paper or quick."),
    "model": (str, "--model", "The target model."),
    "loss": (str, "--loss", "binary, softmax, sampled-softmax, hinge, dsl, cdsl, or binary+dsl."),
    "similarity": (str, "--similarity", "dot, distance, lrml or transcf, for a sequence model."),
    "negatives": (str, "--negatives", "uniform, popularity or two-stage."),
    "alpha": (int, "--alpha", "The window that a pattern lies within."),
    "beta": (int, "--beta", "The sequences that must hold a pattern."),
    "gamma": (float, "--gamma", "The chance of a generalized step: 0 restricted, 1 generalized."),
    "seed": (int, "--seed", "The first seed."),
    "seeds": (int, "--seeds", "How many seeds to run."),
    "device": (str, "--device", "auto, cpu, cuda or cuda:N."),
    "jobs": (int, "--jobs", "Seeds and variants to train side by side."),
    **LOG_OPTIONS,
}


def command(
    show: Callable[[Result], None], shared: Shared | None = None
) -> Callable[[Callable[..., Result]], None]:
    """Register a function as a command, with `--json` and the `shared` options as its keywords."""

    def register(function: Callable[..., Result]) -> None:
        @functools.wraps(function)
        def invoke(as_json: bool = False, **arguments: Any) -> None:
            if "settings" in arguments:
                arguments["settings"] = parse_assignments(arguments["settings"] or [])
            try:
                result = function(**arguments)
            except KeyboardInterrupt:
                say("Interrupted. Finished work is kept: give the same command to go on.")
                raise typer.Exit(130) from None
            if not as_json:
                show(result)
            elif rank() == 0:
                print(json.dumps(result, indent=1))

        own = inspect.signature(function).parameters.values()
        parameters = [one for one in own if one.kind != one.VAR_KEYWORD]
        parameters += [_option(name, *facts) for name, facts in (shared or {}).items()]
        parameters.append(_option("as_json", bool, "--json", "Print one JSON object."))
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {one.name: one.annotation for one in parameters}
        app.command()(invoke)

    return register


def _option(name: str, kind: Any, flag: str, text: str) -> inspect.Parameter:
    annotation = Annotated[kind | None, typer.Option(flag, help=text, show_default=False)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
