"""The commands that end in a report."""

from pathlib import Path
from typing import Unpack

from dr4sr.data.load import Source
from dr4sr.pipeline import commands
from dr4sr.pipeline.commands import Options, Result
from dr4sr.ranks import rank
from dr4sr.reporting.page import write_report


def run(data: Source, **options: Unpack[Options]) -> Result:
    """Run every stage, compare the variants, choose one and write the report."""
    result = commands.run(data, **options)
    return result | report(result["run"]) if rank() == 0 else result


def report(run: str | Path) -> Result:
    """Write `report.html` in a run's folder."""
    return {"report": str(write_report(run))}
