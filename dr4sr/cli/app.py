"""Making a command from a function's signature."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from typing import Annotated, Any, get_args, get_type_hints

import typer

from dr4sr.config.load import parse_assignments, parse_sources
from dr4sr.config.options import Option
from dr4sr.progress import say
from dr4sr.ranks import rank

_JSON: Any = Annotated[bool, Option("Print one JSON object.", flags=("--json",))]


def build_app(commands: Mapping[Callable[..., Any], Callable[[Any], None]]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_main)
    for function, show in commands.items():
        app.command(function.__name__, help=function.__doc__)(_command(function, show))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dr4sr {version('dr4sr')}")
        raise typer.Exit


def _main(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Regenerate a recommender's training set, and measure whether it helped."""


def declared(function: Callable[..., Any]) -> Iterator[tuple[str, Any, Any]]:
    """The name, type and default of each parameter, those of `**options: Unpack[...]` included."""
    hints = get_type_hints(function, include_extras=True)
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD and get_args(hints[name]):
            options = get_type_hints(get_args(hints[name])[0], include_extras=True)
            yield from ((key, hint, None) for key, hint in options.items())
        elif name in hints:
            yield name, hints[name], parameter.default


def _command(function: Callable[..., Any], show: Callable[[Any], None]) -> Callable[..., None]:
    def invoke(as_json: bool, **arguments: Any) -> None:
        if "settings" in arguments:
            arguments["settings"] = parse_assignments(arguments["settings"] or [])
        if "source" in arguments:
            arguments["source"] = parse_sources(arguments["source"] or [])
        try:
            result = function(**arguments)
        except KeyboardInterrupt:
            say("Interrupted. Finished work is kept: give the same command to go on.")
            raise typer.Exit(130) from None
        if not as_json:
            show(result)
        elif rank() == 0:
            print(json.dumps(result, indent=1))

    facts = [*declared(function), ("as_json", _JSON, False)]
    parameters = [_parameter(*fact) for fact in facts if not fact[1].__metadata__[0].python_only]
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke


def _parameter(name: str, hint: Any, default: Any) -> inspect.Parameter:
    """On the command line, a parameter has the first of the types that it may have in Python."""
    kind, option = get_args(hint)
    kind = (get_args(kind) or [kind])[0]
    kind = kind if kind in (str, int, float, bool) else list[str]
    flags = option.flags or (f"--{name.replace('_', '-')}",)
    marker = typer.Option(*flags, help=option.help, show_default=bool(default))
    marker = typer.Argument(help=option.help) if option.positional else marker
    annotation: Any = Annotated[kind | None, marker]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
