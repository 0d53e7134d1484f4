"""The stages in which the teacher writes: targets for each prefix, or whole sequences."""

from dataclasses import replace

import numpy as np
import torch

from dr4sr.artifacts.files import write_table, write_tensors
from dr4sr.config.teacher import LabelConfig
from dr4sr.data.provenance import READABLE_LENGTH, UserSequences, example_sources, write_sequences
from dr4sr.data.sequences import Sequences, spans
from dr4sr.progress import counting, say
from dr4sr.regeneration.sources.thinned import thin
from dr4sr.stages.stage import Job, Stage, Summary
from dr4sr.teacher.events import Events
from dr4sr.teacher.network import Teacher
from dr4sr.teacher.writing import in_folds, label, rewrite

TARGETS, THINNED, WRITTEN = "targets.safetensors", "thinned.parquet", "written.parquet"
# A large log gets fewer copies, folds and draws, so that time and memory stay in proportion.
_MOST_COPIED_EVENTS = 4_000_000
_MOST_DRAWS, _DRAWS = 200_000_000, 32
_WINDOW = 51


def plan_labels(teacher: Stage, config: LabelConfig) -> Stage:
    used = {"config": replace(config, written=1, gamma=1.0)}
    return Stage(
        "labels", "Label the prefixes", teacher.workspace, _label, used, {"teacher": teacher}
    )


def plan_written(teacher: Stage, config: LabelConfig) -> Stage:
    used, title = {"config": replace(config, thinned=1)}, "Write the teacher's sequences"
    return Stage("written", title, teacher.workspace, _write, used, {"teacher": teacher})


def _start(job: Job) -> tuple[Teacher, Events, np.random.Generator]:
    dataset = job.dataset
    teacher = Teacher.restored(job.inputs["teacher"].weights())
    events = Events.of(dataset.train, len(dataset.items), dataset.side_data)
    return teacher, events, np.random.default_rng(0)


def _afforded(copies: int, train: Sequences) -> int:
    return max(min(copies, _MOST_COPIED_EVENTS // len(train.items)), 1)


def _label(job: Job, config: LabelConfig) -> Summary:
    """The rows of `TARGETS` are those of the training sequences, and then those of `THINNED`."""
    (teacher, events, rng), train = _start(job), job.dataset.train
    if not teacher.ranker.fitted:
        return {}
    copies = _afforded(config.thinned, train)
    thinned = Sequences.concatenate(thin(train, rng) for _ in range(copies))
    both, users = (
        Sequences.concatenate([train, thinned]),
        np.tile(np.arange(len(train)), copies + 1),
    )
    draws = min(max(_MOST_DRAWS // len(both.items), 3), _DRAWS)
    targets = np.empty((len(both.items), draws), np.int32)
    with counting(job.title, len(targets)) as advance:
        for members in in_folds(teacher, events, users, _afforded(config.folds, train)):
            members = members[np.argsort(users[members], kind="stable")]  # Copies side by side.
            rows = spans(both.offsets[members], both.lengths[members])
            targets[rows] = label(
                teacher, both.take(members), config.temperature, draws, rng, advance
            )
    write_sequences(job.folder / THINNED, thinned)
    write_tensors(job.folder / TARGETS, {"targets": torch.from_numpy(targets)})
    say(f"The teacher labelled {len(targets):,} prefixes.")

    examples = []
    for user in example_sources(train):
        items, counts = np.unique(targets[train.offsets[user + 1] - 1], return_counts=True)
        best = [place for place in np.argsort(-counts, kind="stable")[:5] if items[place] >= 0]
        shown = {"targets": items[best].tolist(), "shares": (counts[best] / draws).tolist()}
        examples.append({"user": user, "source": train[user][-READABLE_LENGTH:].tolist()} | shown)
    return {"prefixes": len(targets), "examples": examples}


def _write(job: Job, config: LabelConfig) -> Summary:
    """Each sequence keeps its user and, as its `memory`, the number of its copy."""
    (teacher, events, rng), train = _start(job), job.dataset.train
    real = UserSequences.of(train, np.arange(len(train))).windows(_WINDOW, False)
    copies = _afforded(config.written, train)
    pool = UserSequences.concatenate(
        [replace(real, memories=np.full(len(real), copy)) for copy in range(copies)]
    )
    whole, folds = pool.sequences, _afforded(config.folds, train) if teacher.ranker.fitted else 1
    with counting(job.title, len(whole.items) - len(whole)) as advance:
        for members in in_folds(teacher, events, pool.users, folds):
            sources, how = whole.take(members), (config.temperature, config.gamma, rng, advance)
            rows = spans(whole.offsets[members], whole.lengths[members])
            whole.items[rows] = rewrite(teacher, sources, *how).items
    write_table(job.folder / WRITTEN, pool.table())
    say(f"The teacher wrote {len(pool):,} sequences.")
    examples = [
        {
            "user": int(real.users[source]),
            "source": real.sequences[source].tolist(),
            "outputs": [
                whole[source + copy * len(real)].tolist() for copy in range(min(copies, 3))
            ],
        }
        for source in example_sources(real.sequences)
    ]
    return {"generated": len(pool), "examples": examples}
