"""Each command, as a function and the way that its result is shown."""

import sys
from collections.abc import Callable
from typing import Any

from dr4sr import api
from dr4sr.cli import recommend, show
from dr4sr.cli.app import build_app
from dr4sr.errors import UserError
from dr4sr.experiment import jobs
from dr4sr.progress import say

COMMANDS: dict[Callable[..., Any], Callable[[Any], None]] = {
    api.inspect: show.inspection,
    api.mine: show.patterns,
    api.pretrain: show.regenerator,
    api.regenerate: show.regenerated,
    api.train: show.trained,
    api.run: show.comparison,
    api.tune: show.tuned,
    api.evaluate: show.evaluated,
    api.promote: show.promoted,
    api.report: show.report,
    api.export: show.exported,
    recommend.recommend: show.lists,
    api.similar: show.lists,
    recommend.serve: lambda result: say(f"Stopped serving at {result['url']}"),
    api.simulate: show.simulation,
    api.reproduce: show.reproduced,
}
app = build_app(COMMANDS)


def main(arguments: list[str] | None = None, command_line: bool = False) -> None:
    jobs.command_line = command_line or arguments is None
    try:
        app(arguments, prog_name="dr4sr")
    except (UserError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2)
