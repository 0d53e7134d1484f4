"""The `dr4sr` command."""

import sys

from dr4sr.cli import export, recommend, report, reproduce, simulate, stages
from dr4sr.cli.app import app
from dr4sr.errors import UserError
from dr4sr.progress import say

__all__ = ["export", "main", "recommend", "report", "reproduce", "simulate", "stages"]


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="dr4sr")
    except (UserError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2)
