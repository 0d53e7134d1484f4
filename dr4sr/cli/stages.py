"""The commands from `inspect` to `run`."""

from typing import Annotated, Any

import typer

import dr4sr
from dr4sr.cli import show
from dr4sr.cli.app import DIVERSITY_OPTIONS, LOG_OPTIONS, STAGE_OPTIONS, Data, Result, command

_VARIANT_HELP = (
    "original, dr4sr, dr4sr+ or a control. By default dr4sr, or original for a baseline."
)
_BLEND = {
    "blend": (str, "--blend", "With `rules`, also score the model mixed with sequential rules.")
}


@command(show.inspection, LOG_OPTIONS | {"preset": STAGE_OPTIONS["preset"]})
def inspect(
    data: Data,
    sequences: Annotated[bool, typer.Option("--sequences", help="List each history.")] = False,
    **options: Any,
) -> Result:
    """Say how a log was read: columns, times, ties, repeats and rows left out."""
    return dr4sr.inspect(data, sequences, **options)


@command(show.patterns, STAGE_OPTIONS)
def mine(data: Data, **options: Any) -> Result:
    """Mine patterns from the training split."""
    return dr4sr.mine(data, **options)


@command(show.regenerator, STAGE_OPTIONS)
def pretrain(data: Data, **options: Any) -> Result:
    """Train the regenerator."""
    return dr4sr.pretrain(data, **options)


@command(show.regenerated, STAGE_OPTIONS)
def regenerate(data: Data, **options: Any) -> Result:
    """Write the regenerated training set."""
    return dr4sr.regenerate(data, **options)


@command(show.trained, STAGE_OPTIONS | _BLEND | DIVERSITY_OPTIONS)
def train(
    data: Data,
    variant: Annotated[str | None, typer.Option(help=_VARIANT_HELP)] = None,
    **options: Any,
) -> Result:
    """Train and score one model on one variant."""
    return dr4sr.train(data, variant, **options)


@command(show.comparison, STAGE_OPTIONS | _BLEND | DIVERSITY_OPTIONS)
def run(
    data: Data,
    variants: Annotated[str | None, typer.Option(help="The variants, with commas.")] = None,
    **options: Any,
) -> Result:
    """Run every stage, compare the variants and write the report."""
    return dr4sr.run(data, variants=variants, **options)
