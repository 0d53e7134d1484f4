"""How much of a variant's gain each form of export keeps, into results/exports.json.

The same SASRec is trained under the default preset on the fixed set that an export holds.
"""

import argparse
import json
from pathlib import Path
from typing import get_args

from dr4sr.config.load import load_config
from dr4sr.config.schema import Config
from dr4sr.data.dataset import Dataset
from dr4sr.data.load import load_dataset
from dr4sr.evaluation.metrics import summarise
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.regeneration.frozen import DRAWS, Form, freeze
from dr4sr.stages.train import TaskSettings
from dr4sr.training.loop import fit

RESULTS = Path(__file__).parent / "results/exports.json"


def train_on_export(dataset: Dataset, config: Config, name: str, form: Form) -> dict[str, object]:
    task = TaskSettings.of(config, config.variants[name]).build(config.model, dataset)
    task.data = frozen = freeze(task.data, form)
    schedule = config.training.scaled(len(dataset.train), len(dataset.train.items))
    history = fit(task, schedule, title=f"{name} as {form}")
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
    dataset = load_dataset(options.dataset, config.data)
    results: dict[str, object] = {"dataset": options.dataset, "variant": options.variant}
    for form in options.forms:
        results[form] = train_on_export(dataset, config, options.variant, form)
        options.to.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
