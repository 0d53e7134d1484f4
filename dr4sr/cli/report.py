"""The `report` command."""

import dr4sr
from dr4sr.cli import show
from dr4sr.cli.app import Result, Run, command


@command(show.report)
def report(run: Run) -> Result:
    """Write RUN/report.html, one file that works offline."""
    return dr4sr.report(run)
