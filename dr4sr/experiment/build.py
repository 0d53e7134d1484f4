"""Building the stages of a plan that are missing, side by side where they can be."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from dr4sr.artifacts.files import write_bytes
from dr4sr.errors import UserError
from dr4sr.experiment.jobs import default_jobs, worker_pool
from dr4sr.progress import say
from dr4sr.ranks import gather, world_size
from dr4sr.stages.stage import Job, Stage, Summary


def in_order(targets: Iterable[Stage]) -> list[Stage]:
    """The targets and all that they need, each once and after its inputs."""
    found: dict[tuple[Path, str], Stage] = {}
    for target in targets:
        for stage in (*in_order(target.inputs.values()), target):
            found.setdefault(_place(stage), stage)
    return list(found.values())


def build(targets: Iterable[Stage], jobs: int | None = 1) -> list[Stage]:
    return list(building(targets, jobs))


def building(targets: Iterable[Stage], jobs: int | None = 1) -> Iterator[Stage]:
    """Print the plan, and yield each of its stages once it is finished."""
    stages = in_order(targets)
    # A stage whose output may be refused comes before any that takes long.
    stages = in_order([*(stage for stage in stages if stage.check), *stages])
    missing = [stage for stage in stages if not stage.workspace.store.has(stage.key)]
    if missing:
        say(f"Plan: {len(missing)} of {len(stages)} stages to build.")
    for number, stage in enumerate(missing, 1):
        say(f"{number:4}. {stage.title}")
    if jobs is None:
        jobs, trainings = 1, [stage for stage in missing if stage.name == "train"]
        if len(trainings) > 1:
            space = trainings[0].workspace
            jobs = default_jobs(
                len(space.dataset.whole.items), len(space.dataset.items), space.device
            )
    if jobs > 1 and world_size() > 1:
        raise UserError("Use either --jobs or torchrun, not both.")
    finished = [stage for stage in stages if stage not in missing]
    built = _side_by_side(missing, jobs) if min(jobs, len(missing)) > 1 else map(_build, missing)
    for group in (finished, built):
        for stage in group:
            output = stage.output()
            if stage.check:
                stage.check(output)
            yield stage


def _side_by_side(waiting: list[Stage], jobs: int) -> Iterator[Stage]:
    running: dict[Future[str], Stage] = {}
    with worker_pool(min(jobs, len(waiting))) as submit:
        while waiting or running:
            unfinished = {_place(stage) for stage in (*waiting, *running.values())}
            ready = [s for s in waiting if unfinished.isdisjoint(map(_place, s.inputs.values()))]
            running |= {submit(_build_remotely, s): s for s in ready[: jobs - len(running)]}
            waiting = [stage for stage in waiting if stage not in running.values()]
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                yield running.pop(future)


def _place(stage: Stage) -> tuple[Path, str]:
    return stage.workspace.store.run, stage.key


def _build_remotely(stage: Stage) -> str:
    return _build(stage).key


def _build(stage: Stage) -> Stage:
    """Inputs with other keys may hold the same data, as two values of γ often do. Then the output
    is copied and not built again."""
    store = stage.workspace.store
    content_key = stage.key_given({role: s.output().files for role, s in stage.inputs.items()})

    def fill(folder: Path) -> Summary:
        equal = (twin.key for twin in store.search(stage.name) if twin.content_key == content_key)
        if (key := gather(next(equal, None))[0]) is None:
            return stage.build(Job(stage, folder), **stage.settings)
        say(f"{stage.title}: its data and settings are those of {key}, so it takes that result.")
        twin = store.open(key)
        for name in twin.files:
            write_bytes(folder / name, (twin.path / name).read_bytes())
        return twin.summary

    inputs = {role: source.key for role, source in stage.inputs.items()}
    facts = {"name": stage.name, "depends": stage.depends, "content_key": content_key}
    # Jobs and commands that run side by side wait here for work that they share.
    with store.lock(content_key):
        if not store.has(stage.key):
            store.create(stage.key, fill, inputs=inputs, **facts)
    return stage
