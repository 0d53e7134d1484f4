"""Write docs/python.md from the package's signatures and docstrings: `make docs`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints, is_typeddict

import dr4sr
from dr4sr.cli.app import declared
from dr4sr.testing import check_encoder, check_source

PAGE = Path(__file__).with_name("python.md")
INTRODUCTION = """\
# Python reference

`make docs` writes this page from the docstrings. Each command is a function whose options are
keywords, and which returns what `--json` prints. mypy and editors see all of these types.
"""
# The members of each class that are meant for users.
MEMBERS = {
    "Recommender": ("load", "recommend", "stream", "similar", "history"),
    "Encoder": ("forward", "last", "extra_loss"),
    "SequenceSource": ("draw",),
    "UserSequences": ("changed",),
    "TrainingSet": ("load", "collate", "held_out"),
    "Batch": ("pad", "unpad"),
}


def spelled(hint: Any) -> str:
    hint = get_args(hint)[0] if hasattr(hint, "__metadata__") else hint
    text = hint.__name__ if type(hint) is type else str(hint)
    text = re.sub(r"\b(\w+\.)+", "", text).replace("NoneType", "None")
    return text.replace("|", "\\|")


def described(name: str, function: Any, level: str) -> Iterator[str]:
    yield f"{level} `{name}`"
    yield inspect.getdoc(function) or ""
    parameters = list(declared(function))
    if any(hasattr(hint, "__metadata__") for _, hint, _ in parameters):
        rows = ["| parameter | type | meaning |", "| --- | --- | --- |"]
        for key, hint, default in parameters:
            meaning = hint.__metadata__[0].help if hasattr(hint, "__metadata__") else ""
            shown = f"={default!r}" if default and default is not inspect.Parameter.empty else ""
            rows.append(f"| `{key}{shown}` | `{spelled(hint)}` | {meaning} |")
        yield "\n".join(rows)
    else:
        shown = [
            key if default is inspect.Parameter.empty else f"{key}={default!r}"
            for key, _, default in parameters
        ]
        yield f"Parameters: `{', '.join(shown)}`."
    if is_typeddict(result := get_type_hints(function).get("return")):
        yield f"Returns a dict of {', '.join(f'`{key}`' for key in get_type_hints(result))}."


def reference() -> str:
    parts = [INTRODUCTION.rstrip()]
    for name in sorted(dr4sr.__all__, key=str.swapcase):
        member = getattr(dr4sr, name)
        if not inspect.isclass(member):
            parts += described(f"dr4sr.{name}", member, "##")
            continue
        parts += [f"## `dr4sr.{name}`", inspect.getdoc(member)]
        for method in MEMBERS.get(name, ()):
            parts += described(f"{name}.{method}", getattr(member, method), "###")
    parts += described("dr4sr.testing.check_encoder", check_encoder, "##")
    parts += described("dr4sr.testing.check_source", check_source, "##")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
