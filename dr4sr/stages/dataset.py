"""The stage that keeps the split log, so that a run needs nothing from outside."""

from dr4sr.data.stored import save_dataset
from dr4sr.stages.stage import Job, Stage, Summary, Workspace


def plan_dataset(space: Workspace) -> Stage:
    return Stage("dataset", "Keep the log", space, _save, identity={"all": space.digests.whole})


def _save(job: Job) -> Summary:
    return save_dataset(job.dataset, job.folder)
