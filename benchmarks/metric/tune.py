"""Runs the trials in `trials.yaml` that the results lack, on validation alone."""

from pathlib import Path

import yaml
from shared import LAST_EVENTS, save, saved, train

from dr4sr.config.data import DataConfig
from dr4sr.config.load import parse_assignments
from dr4sr.data.load import load_dataset

if __name__ == "__main__":
    for name, group in yaml.safe_load(Path(__file__).with_name("trials.yaml").read_text()).items():
        section = f"tuning {name}"
        missing = [trial for trial in group["trials"] if trial not in saved(section)]
        dataset = load_dataset(group["data"], DataConfig(**LAST_EVENTS)) if missing else None
        for trial in missing:
            settings = parse_assignments([*group["base"].split(), *trial.split()])
            save(section, trial, train(dataset, settings)[1])
