"""The stage that fits the teacher. It reads training data and item content alone."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dr4sr.artifacts.files import write_tensors
from dr4sr.config.schema import Config
from dr4sr.config.teacher import TeacherConfig
from dr4sr.data.dataset import Dataset
from dr4sr.data.examples import Floats
from dr4sr.data.filters import event_kind
from dr4sr.data.fingerprints import digest
from dr4sr.errors import UserError
from dr4sr.progress import say
from dr4sr.runs.store import WEIGHTS
from dr4sr.stages.stage import Job, Stage, Summary, Workspace
from dr4sr.teacher.content import label_vectors, own_vectors, title_vectors
from dr4sr.teacher.events import Events
from dr4sr.teacher.network import Teacher
from dr4sr.training.ranker import RankerTask

MIN_EXAMPLES = 200
_MOST_EPOCHS = 10
_LARGE_BYTES = 1 << 24


def plan_teacher(space: Workspace, config: Config) -> Stage:
    own, dataset = config.teacher, space.dataset
    content = bool(config.data.catalogue or own.vectors) if own.content is None else own.content
    names = dataset.catalogue.names if content and own.text.lower() != "off" else None
    vectors = _read_vectors(dataset, config) if content and own.vectors else None
    if own.content and not (names or dataset.catalogue.categories or own.vectors):
        raise UserError("teacher.content needs data.catalogue or teacher.vectors.")
    settings = {
        "config": replace(own, content=content, text=own.text if names else "off", vectors=None),
        "ordered": config.data.ties == "file-order",
        "vectors": vectors,
    }
    identity = {
        "train": space.digests.train,
        "side": [space.digests.side, dataset.target_event, dataset.mask_history],
        "vectors": digest(vectors, names),
    }
    return Stage("teacher", "Fit the teacher", space, _fit, settings, identity=identity)


def _read_vectors(dataset: Dataset, config: Config) -> Floats:
    """An item that the file lacks gets zeros."""
    from dr4sr.data.logs.items import read_item_vectors

    path = Path(str(config.teacher.vectors)).expanduser()
    ids, given = read_item_vectors(path, config.data)
    items, vectors = dataset.items.encode(ids), np.zeros((len(dataset.items), given.shape[1]), "f")
    if (items < 0).all():
        raise UserError(f"{path} has none of the log's items, such as {dataset.items.ids[0]!r}.")
    vectors[items[items >= 0]] = given[items >= 0]
    return vectors


def _content(dataset: Dataset, config: TeacherConfig, vectors: Floats | None) -> dict[str, Tensor]:
    catalogue, kinds = dataset.catalogue, {}
    if config.content and catalogue.categories:
        kinds["categories"] = label_vectors(catalogue.categories)
    if config.text != "off" and catalogue.names:
        kinds["titles"] = title_vectors(catalogue.names, config.text)
    if vectors is not None:
        kinds["vectors"] = own_vectors(torch.from_numpy(vectors))
    return {name: kind for name, kind in kinds.items() if kind.numel()}


def _fit(job: Job, config: TeacherConfig, ordered: bool, vectors: Floats | None) -> Summary:
    dataset, side = job.dataset, job.dataset.side_data
    events, content = (
        Events.of(dataset.train, len(dataset.items), side),
        _content(dataset, config, vectors),
    )
    torch.manual_seed(0)
    widths = [kind.shape[1] for kind in content.values()]
    teacher = Teacher(len(dataset.items), widths, config, dataset.mask_history)
    teacher.tables.read_content(list(content.values()))

    # On targets that its tables had counted, it would only learn to trust the user's own pairs.
    teacher.tables.count(events.keep(~events.held_back))
    ends = events.last_earlier_rows(ordered)
    asked = events.held_back & (ends >= 0)
    if side.target_event:
        wanted = asked & (side.events == event_kind(side.event_types, side.target_event))
        asked = wanted if wanted.sum() >= 10 * MIN_EXAMPLES else asked
    targets, size = dataset.train.items[asked], config.training.batch_size
    task = RankerTask(teacher, dataset.train, ends[asked], targets, size)
    if (examples := len(task.columns)) >= MIN_EXAMPLES:
        teacher.ranker.standardise(task.features[:: 1 + examples // 2000])
        most = max(_MOST_EPOCHS * (examples // size) // config.training.max_rounds, 1)
        steps = min(config.training.round_steps or most, most)
        job.fit(task, replace(config.training, round_steps=steps), 0)
        teacher.cpu()
        say(f"Fitted the teacher on {examples:,} held-back targets.")
    else:
        say(
            f"The teacher needs {MIN_EXAMPLES} held-back targets among its candidates, and this "
            f"log has {examples}. It uses fixed votes, and `taught` draws as `drawn` does."
        )
    del task
    teacher.tables.count(events)
    # Writing and reading copy a whole file in memory, so each large table has its own.
    state = teacher.state_dict()
    for name in [name for name, tensor in state.items() if tensor.nbytes > _LARGE_BYTES]:
        write_tensors(job.folder / f"{name}.{WEIGHTS}", {name: state.pop(name)})
    write_tensors(job.folder / WEIGHTS, state)
    return {"fitted": examples >= MIN_EXAMPLES, "examples": examples, "content": list(content)}
