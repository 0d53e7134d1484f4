"""Writing a stored model's training set in one of the formats."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import write_json
from dr4sr.data.dataset import Dataset
from dr4sr.errors import UserError, unknown
from dr4sr.experiment.refit import refit as refit_model
from dr4sr.exporting.contents import Contents, Format
from dr4sr.exporting.destination import MANIFEST, check_destination, drafting, files_in
from dr4sr.exporting.escaping import escape
from dr4sr.exporting.packed import PACKED
from dr4sr.exporting.recbole import RECBOLE
from dr4sr.exporting.rectools import RECTOOLS
from dr4sr.exporting.sequences import SEQUENCES
from dr4sr.exporting.tables import CSV, PARQUET
from dr4sr.exporting.training_set import is_personalized, training_set
from dr4sr.recommender.stored_run import StoredModel, StoredRun
from dr4sr.regeneration.mixture import target_sources
from dr4sr.runs.records import POINTER

FORMATS = {
    "sequences": SEQUENCES,
    "csv": CSV,
    "parquet": PARQUET,
    "packed": PACKED,
    "recbole": RECBOLE,
    "rectools": RECTOOLS,
}
MAX_DRAWS = 256


def export_run(
    run: StoredRun,
    format: str,
    to: str | Path,
    variant: str | None,
    overwrite: bool,
    refit: bool,
    draws: int | None,
) -> dict[str, Any]:
    if format not in (*FORMATS, "onnx"):
        raise unknown("format", format, [*FORMATS, "onnx"])
    if draws is not None and not 1 <= draws <= MAX_DRAWS:
        raise UserError(f"--draws must be from 1 to {MAX_DRAWS}, not {draws}.")
    model, path = run.model(variant), Path(to).expanduser().resolve()
    if any(
        path.is_relative_to((run.path / own).resolve()) for own in (POINTER, "stages", "records")
    ):
        raise UserError(f"{path} belongs to the run. Give --to a new folder.")
    check_destination(path, overwrite)
    model = (run.refitted(model) or _refit(run, model)) if refit else model
    if format == "onnx":
        return _export_model(model if refit else run.select(variant, None, None), path, overwrite)
    layout = FORMATS[format]
    name, recipe = model.variant, model.config.variants[model.variant]
    users, items, example = _ids(run.dataset.with_later_items(), layout)
    contents = Contents(
        train=training_set(run, model, layout.form, draws),
        dataset=run.dataset,
        refitted=refit,
        users=users,
        items=items,
        personalized=is_personalized(model),
        max_length=model.config.model.max_length,
        destination=path,
    )
    facts = {"layout": format, "variant": name, "seed": model.seed} | _describe(contents, layout)
    facts |= {"stage": model.stage.key, "percent_encoded": example is not None}
    with drafting(path, overwrite) as folder:
        layout.write(contents, folder)
        facts["files"] = files_in(folder)
        write_json(folder / MANIFEST, facts, version=1)

    notes = [_not_regenerated(run)] if name == "original" and not variant else []
    if not model.is_trained:
        notes = [f"This is the set that `regenerate` wrote in record {model.record.number}."]
    if layout.form == "sequences" and not contents.personalized and contents.weighted:
        notes.append("Only the items with a weight above 0 are targets, so apply the weights.")
    if recipe.personalizer != "off" and not contents.personalized:
        notes.append(
            f"No personalizer's weights are applied: {name} was at its best during the warm-up, "
            "before the personalizer started."
        )
    if layout.form == "sequences" and recipe.as_sequences:
        notes.append(f"The {format} format holds no targets, so this is {recipe.as_sequences}.")
    elif layout.form == "sequences" and target_sources(recipe.shares):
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


def _export_model(model: StoredModel, path: Path, overwrite: bool) -> dict[str, Any]:
    from dr4sr.exporting.onnx import write_onnx

    facts = {
        "layout": "onnx",
        "variant": model.variant,
        "seed": model.seed,
        "stage": model.stage.key,
    }
    facts |= {"dataset": model.dataset.name, "mask_history": model.dataset.mask_history}
    facts["refitted"] = not len(model.dataset.test.targets)
    with drafting(path, overwrite) as folder:
        write_onnx(model, folder)
        facts["files"] = files_in(folder)
        write_json(folder / MANIFEST, facts, version=1)
    return facts | {"path": str(path), "notes": []}


def _refit(run: StoredRun, model: StoredModel) -> StoredModel:
    with run.claimed():
        model = run.model(model.variant)
        record = refit_model(run, model)
        if not model.is_trained:  # With no model, there is nothing to record.
            stage = run.store.open(record.refitted[model.variant][model.seed])
            return replace(model, stage=stage, dataset=run.dataset.unsplit())
        record = run.append(record)
        # The same model stays in service, and `run.json` gains its refit.
        served, variant = run.served()
        if served.trained == record.trained and served.config == record.config:
            run.point(record, variant)
    return run.select(model.variant, None, refitted=True)


def _ids(dataset: Dataset, layout: Format) -> tuple[pa.Array, pa.Array, str | None]:
    """The users' and the items' ids as they are written, and one that had to be escaped."""
    users, items, holds = dataset.users.ids, dataset.items.ids, layout.holds
    example = next((text for text in (*items, *users) if not holds(text)), None) if holds else None
    if holds and example:
        users, items = (
            np.array([escape(text, holds) for text in ids], object) for ids in (users, items)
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
    others = [name for name in run.record.trained if name != "original"]
    if not others:
        return (
            "This is the original data, the only variant that the run holds. For the regenerated "
            f"set, first give `dr4sr run DATA --out {run.path}`."
        )
    return (
        "This is the original data: the run chose it, since nothing beat it on validation. For a "
        f"regenerated set, add --variant with one of: {', '.join(others)}."
    )
