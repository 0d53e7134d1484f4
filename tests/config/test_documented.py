import re
from dataclasses import fields, is_dataclass
from pathlib import Path

from dr4sr.config.schedule import Schedule
from dr4sr.config.schema import Config, LossConfig

# A section that occurs in several places is described at one of them.
DESCRIBED_AT = {Schedule: "training", LossConfig: "loss"}


def names(section, prefix=""):
    for field in fields(section):
        value, name = getattr(section, field.name), prefix + field.name
        if is_dataclass(value) and DESCRIBED_AT.get(type(value), name) == name:
            yield from names(value, f"{name}.")
        else:
            yield name


def test_every_setting_is_named_in_the_docs():
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    named = set(re.findall(r"`(?:--set '?)?([\w.]+)[`=]", text))
    assert [name for name in names(Config()) if name not in named] == []
