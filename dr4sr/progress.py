"""Messages and progress bars, all on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from dr4sr.ranks import rank

_SECONDS_BETWEEN_LINES = 15.0

console = Console(
    stderr=True,
    markup=False,
    highlight=False,
    emoji=False,
    soft_wrap=True,
    quiet=rank() != 0,
)


def printable(text: str) -> str:
    """Spell out control characters, so that an id cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(message: str) -> None:
    console.print(printable(message))


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Yield `update(done, total=None, note="")`. Off a terminal it prints a line now and then."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_interactive
    ) as bar:
        task = bar.add_task(printable(title), total=total, note="")
        last_line = time.monotonic()

        def update(done: int, total: int | None = None, note: str | None = None) -> None:
            nonlocal last_line
            state = bar.tasks[0]
            bar.update(task, completed=done, total=total, note=note or state.fields["note"])
            if not console.is_interactive and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                left = timedelta(seconds=round(state.time_remaining or 0))
                say(f"{title}: {done:,} of {state.total:,}, {left} left. {state.fields['note']}")

        yield update


@contextmanager
def counting(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(amount)`."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        update(done := done + amount)

    with progress(title, total) as update:
        yield advance
