"""Short ways to look into a run's folder."""

from dr4sr.experiment.build import build
from dr4sr.experiment.plan import Planner
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.runs.records import RunFolder
from dr4sr.runs.store import Store
from dr4sr.stages.stage import Workspace


def latest(path):
    """The run as its last record has it, whichever is served."""
    record = RunFolder(path).records()[-1]
    return StoredRun(path, at=(record, record.chosen))


def planner(dataset, folder):
    return Planner(Workspace(dataset, Store(folder)))


def built(stages):
    """The outputs of some stages, by their roles."""
    build(stages.values())
    return {role: stage.output() for role, stage in stages.items()}


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
