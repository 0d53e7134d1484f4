"""Putting the sections together as one file that needs no network and runs no script."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from dr4sr.artifacts.files import write_bytes
from dr4sr.progress import printable
from dr4sr.reporting.sections import SECTIONS
from dr4sr.reporting.study import Study
from dr4sr.runs.records import REPORT


def write_report(run: str | Path) -> Path:
    study = Study(run)
    environment = Environment(
        loader=PackageLoader("dr4sr.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fmt": format, "printable": printable}
    sections = [
        {"name": name, "title": title, "facts": facts}
        for name, title, gather in SECTIONS
        if (facts := gather(study))
    ]
    page = environment.get_template("page.html").render(study=study, sections=sections)
    write_bytes(study.path / REPORT, page.encode())
    return study.path / REPORT
