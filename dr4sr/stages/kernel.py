"""The stage that learns the diversity kernel of the DSL and CDSL losses."""

import torch

from dr4sr.artifacts.files import write_tensors
from dr4sr.config.diversity import DiversityKernelConfig
from dr4sr.data.fingerprints import digest
from dr4sr.rerank.diversity_kernel import SCHEDULE, DiversityKernelTask
from dr4sr.stages.stage import Job, Stage, Summary, Workspace

KERNEL = "kernel.safetensors"


def plan_kernel(space: Workspace, kernel: DiversityKernelConfig, seed: int) -> Stage:
    data = {"train": space.digests.train, "categories": digest(space.dataset.catalogue.categories)}
    title, settings = f"Diversity kernel, seed {seed}", {"kernel": kernel, "seed": seed}
    return Stage("kernel", title, space, _learn, settings, identity=data)


def _learn(job: Job, kernel: DiversityKernelConfig, seed: int) -> Summary:
    dataset = job.dataset
    torch.manual_seed(seed)
    task = DiversityKernelTask(
        dataset.train, len(dataset.items), dataset.catalogue.categories, kernel
    )
    history = job.fit(task, SCHEDULE, seed)
    write_tensors(job.folder / KERNEL, {"vectors": task.vectors()})
    return {"rounds": history.rounds}
