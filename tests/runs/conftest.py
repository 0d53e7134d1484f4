import json
import shutil

import pytest

import dr4sr
from dr4sr.cli.main import main

# Every stage, with rounds that end inside an epoch and outer steps of the personalizer.
RECIPE = """
preset: quick
seeds: 1
data: {split: leave-one-out}
model: {width: 8, args: &network {layers: 1, hidden: 8}}
training: &training
  {batch_events: 100, round_steps: 3, max_rounds: 3, warmup_steps: 0, precision: float32}
embedding: {args: *network, training: *training}
regenerator: {width: 8, hidden: 8, layers: 1, memories: 2}
pretraining: {round_steps: 2, max_rounds: 3, batch_size: 16, precision: float32}
decoding: {max_length: 3}
personalizer: {warmup_rounds: 1, interval: 3, batch_size: 4}
run: {variants: [original, dr4sr+], refit: false, baselines: []}
"""


class Job:
    """One small run, which a test repeats in folders of its own."""

    def __init__(self, folder, log):
        self.log, self.recipe, self.unbroken = (folder / n for n in ("log.csv", "r.yaml", "run"))
        log[log["user_id"].isin(log["user_id"].unique()[:80])].to_csv(self.log, index=False)
        self.recipe.write_text(RECIPE)
        self.run(self.unbroken)

    def run(self, out, **options):
        return dr4sr.run(self.log, config=self.recipe, out=out, **options)

    def train(self, out, variant="original", **options):
        return dr4sr.train(self.log, variant, config=self.recipe, out=out, **options)

    def arguments(self, out, *more, command="train"):
        variant = ["--variant", "original"] if command == "train" else []
        paths = [self.log, "--config", self.recipe, "--out", out]
        return [command, *variant, *map(str, [*paths, *more])]

    def status(self, out, *more, command="train"):
        with pytest.raises(SystemExit) as stop:
            main(self.arguments(out, *more, command=command))
        return stop.value.code

    @staticmethod
    def results(folder):
        """Every file's bytes, apart from the report and the manifests' times."""
        found = {}
        for path in folder.rglob("*"):
            if path.name == "manifest.json":
                manifest = json.loads(path.read_bytes())
                found[str(path.relative_to(folder))] = manifest["summary"], manifest["files"]
            elif path.is_file() and path.suffix not in (".lock", ".html"):
                found[str(path.relative_to(folder))] = path.read_bytes()
        return found


@pytest.fixture(scope="session")
def job(tiny_log, tmp_path_factory):
    return Job(tmp_path_factory.mktemp("job"), tiny_log)


@pytest.fixture
def finished(job, tmp_path):
    return shutil.copytree(job.unbroken, tmp_path / "run")
