"""How much of a variant's gain each form of export keeps, into results/exports.json.

The same SASRec is trained under the default preset on the fixed set that an export holds.
"""

import argparse
import json
from pathlib import Path
from typing import get_args

from dr4sr.artifacts.store import Store
from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.evaluation.metrics import summarise
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.material import OriginalMaterial
from dr4sr.pipeline.target import build_task
from dr4sr.regeneration.frozen import DRAWS, Form, freeze
from dr4sr.training.loop import fit

RESULTS = Path(__file__).parent / "results/exports.json"


def train_on_export(context: Context, name: str, form: Form) -> dict[str, object]:
    material, variant, dataset = (
        OriginalMaterial(context),
        context.config.variants[name],
        context.dataset,
    )
    mixture = material.mixture(variant.shares)
    task = build_task(material, variant, mixture)
    task.data = frozen = freeze(mixture, form)
    history = fit(task, context.schedule, title=f"{name} as {form}")
    return {
        "draws": DRAWS,
        "examples": len(frozen.examples),
        "steps": history.steps,
        "validation": summarise(rank_targets(task.model, dataset.validation, dataset.mask_history)),
        "test": summarise(rank_targets(task.model, dataset.test, dataset.mask_history)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="toys")
    parser.add_argument("--variant", default="drawn")
    parser.add_argument("--forms", nargs="+", choices=get_args(Form), default=get_args(Form))
    parser.add_argument("--to", type=Path, default=RESULTS)
    options, config = parser.parse_args(), load_config()
    context = Context.of(load_dataset(options.dataset, config.data), config, Store(Path()))
    results: dict[str, object] = {"dataset": options.dataset, "variant": options.variant}
    for form in options.forms:
        results[form] = train_on_export(context, options.variant, form)
        options.to.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
