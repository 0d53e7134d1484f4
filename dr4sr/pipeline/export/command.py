"""`export` as a function."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import write_json
from dr4sr.config.load import for_variant
from dr4sr.data.dataset import Dataset
from dr4sr.errors import UserError, unknown
from dr4sr.pipeline import refit as refitting
from dr4sr.pipeline.export.contents import Contents, Format
from dr4sr.pipeline.export.destination import MANIFEST, check_destination, drafting, files_in
from dr4sr.pipeline.export.escaping import escape
from dr4sr.pipeline.export.recbole import RECBOLE
from dr4sr.pipeline.export.rectools import RECTOOLS
from dr4sr.pipeline.export.sequences import SEQUENCES
from dr4sr.pipeline.export.tables import CSV, PARQUET
from dr4sr.pipeline.export.training_set import is_personalized, training_set
from dr4sr.recommender.stored_run import RECORD, StoredRun
from dr4sr.regeneration.frozen import DRAWS
from dr4sr.regeneration.mixture import target_sources

FORMATS = {
    "sequences": SEQUENCES,
    "csv": CSV,
    "parquet": PARQUET,
    "recbole": RECBOLE,
    "rectools": RECTOOLS,
}
MAX_DRAWS = 256


def export(
    run: str | Path,
    format: str,
    to: str | Path,
    variant: str | None = None,
    overwrite: bool = False,
    refit: bool = False,
    draws: int | None = None,
    model: str | type | None = None,
) -> dict[str, Any]:
    """Write a variant's training set and the held-out sets to the folder `to`.

    `model` names your own encoder again, which `refit` and DR4SR+'s weights need.
    """
    format, draws = format.lower(), DRAWS if draws is None else draws
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if not 1 <= draws <= MAX_DRAWS:
        raise UserError(f"--draws must be from 1 to {MAX_DRAWS}, not {draws}.")
    stored, path = StoredRun(run, model), Path(to).expanduser().resolve()
    name, layout = (variant or stored.chosen).lower(), FORMATS[format]
    seed = min(stored.trained(name))
    if any(path.is_relative_to((stored.path / own).resolve()) for own in (RECORD, "stages")):
        raise UserError(f"{path} belongs to the run. Give --to a new folder.")
    check_destination(path, overwrite)

    source = refitting.refit(stored, name) if refit else stored
    config, recipe = for_variant(stored.config, name)
    users, items, example = _ids(stored.dataset, layout)
    contents = Contents(
        train=training_set(source, name, layout.form, draws),
        dataset=stored.dataset,
        refitted=refit,
        users=users,
        items=items,
        personalized=is_personalized(source, name),
        max_length=config.model.max_length,
        destination=path,
    )
    facts = {"layout": format, "variant": name, "seed": seed} | _describe(contents, layout)
    facts |= {"stage": source.trained(name)[seed].key, "percent_encoded": example is not None}
    with drafting(path, overwrite) as folder:
        layout.write(contents, folder)
        facts["files"] = files_in(folder)
        write_json(folder / MANIFEST, facts)

    notes = [_not_regenerated(stored)] if name == "original" and not variant else []
    if recipe.personalizer != "off" and not contents.personalized:
        notes.append(
            f"No personalizer's weights are applied: {name} was at its best during the warm-up, "
            "before the personalizer started."
        )
    if layout.form == "sequences" and target_sources(recipe.shares):
        notes.append(
            f"The {format} format cannot hold drawn targets, so this export has the sequences of "
            f"{name} alone. To keep the whole gain, use parquet, csv or recbole."
        )
    if example:
        notes.append(
            f"The {format} format cannot hold ids such as {example!r:.60}, so they are "
            "percent-encoded. urllib.parse.unquote gives back every id of this export."
        )
    return facts | {"path": str(path), "notes": notes}


def _ids(dataset: Dataset, layout: Format) -> tuple[pa.Array, pa.Array, str | None]:
    """The users' and the items' ids as they are written, and one that had to be escaped."""
    users, items, holds = dataset.users.ids, dataset.items.ids, layout.holds
    example = next((one for one in (*items, *users) if not holds(one)), None) if holds else None
    if holds and example:
        users, items = (
            np.array([escape(one, holds) for one in ids], object) for ids in (users, items)
        )
    return pa.array(users, pa.string()), pa.array(items, pa.string()), example


def _describe(contents: Contents, layout: Format) -> dict[str, Any]:
    train, examples = contents.train, contents.train.examples
    sources = train.sources if layout.form == "sequences" else examples.sources
    copies = examples.weights if layout.form == "rows" else None
    counts = np.bincount(sources, copies, len(train.names)).astype(int).tolist()
    return {
        "dataset": contents.dataset.name,
        "refitted": contents.refitted,
        "personalized": contents.personalized,
        "draws": train.draws,
        "mask_history": contents.dataset.mask_history,
        "unit": "sequences" if layout.form == "sequences" else "rows",
        "train": sum(counts),
        "by_source": dict(zip(train.names, counts, strict=True)),
        **{name: len(split.targets) for name, split in contents.held_out.items()},
    }


def _not_regenerated(run: StoredRun) -> str:
    others = [name for name in run.record["trained"] if name != "original"]
    if not others:
        return (
            "This is the original data, the only variant that the run holds. For the regenerated "
            f"set, first give `dr4sr run DATA --out {run.path}`."
        )
    return (
        "This is the original data: the run chose it, since nothing beat it on validation. For a "
        f"regenerated set, add --variant with one of: {', '.join(others)}."
    )
