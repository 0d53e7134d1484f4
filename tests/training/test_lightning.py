"""Loggers, callbacks and the learning rate, as Lightning's users give them."""

import math

import pandas as pd
import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import TensorBoardLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dr4sr
from dr4sr.config.schedule import Schedule
from dr4sr.training.loop import fit
from dr4sr.training.task import Task


class Recorder(Callback):
    def __init__(self):
        self.steps = []

    def on_train_batch_start(self, trainer, module, batch, index):
        rate = trainer.optimizers[0].param_groups[0]["lr"]
        self.steps.append((trainer.global_step, batch, rate))


class Line(Task):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def batches(self, rng):
        return list(torch.from_numpy(rng.random(5)))

    def loss(self, batch):
        return (self.weight - batch).square()


@pytest.fixture
def options(tiny_recipe, tmp_path):
    return {"config": tiny_recipe, "out": tmp_path / "run"}


def scalars(folder, tag):
    events = EventAccumulator(str(folder)).Reload().Scalars(tag)
    return [event.step for event in events], [event.value for event in events]


def assert_logged(steps, scores, stage):
    assert steps == [figures["step"] for figures in stage.summary["rounds"]]
    assert scores == pytest.approx([figures["score"] for figures in stage.summary["rounds"]])


@pytest.mark.parametrize("logger", ["csv", "tensorboard"])
def test_a_named_logger_gets_each_round(tiny_log, options, logger):
    dr4sr.train(tiny_log, "original", logger=logger, **options)
    (folder,) = options["out"].glob("logs/sasrec_on_original*/version_0")
    if logger == "csv":
        table = pd.read_csv(folder / "metrics.csv")
        logged = table["step"].tolist(), table["validation/ndcg@20"].tolist()
    else:
        logged = scalars(folder, "validation/ndcg@20")
    assert_logged(*logged, dr4sr.StoredRun(options["out"]).model().stage)


def test_one_logger_keeps_the_trainings_apart(tiny_log, options, tmp_path):
    logger = TensorBoardLogger(tmp_path, "board")
    dr4sr.run(tiny_log, variants="thinned", logger=logger, **options)
    for name in ("original", "thinned"):
        logged = scalars(logger.log_dir, f"sasrec_on_{name}_seed_0/validation/ndcg@20")
        assert_logged(*logged, dr4sr.StoredRun(options["out"]).model(name).stage)


def test_stock_callbacks_start_afresh_for_each_training(tiny_log, options, tmp_path):
    stopping = EarlyStopping("validation/ndcg@20", min_delta=1, patience=1, mode="max")
    callbacks = [stopping, ModelCheckpoint(tmp_path / "checkpoints"), recorder := Recorder()]
    dr4sr.run(tiny_log, variants="thinned", callbacks=callbacks, **options)
    assert [step for step, *_ in recorder.steps] == [*range(16)] * 2
    assert all(isinstance(batch, dr4sr.Batch) for _, batch, _ in recorder.steps)
    assert list(tmp_path.glob("checkpoints/*.ckpt"))
    # A training that a callback cut short must not stand in for a whole one.
    dr4sr.run(tiny_log, variants="original", **options)
    assert len(dr4sr.StoredRun(options["out"]).model().stage.summary["rounds"]) == 3


def test_an_unknown_logger_is_refused_before_any_stage(tiny_log, options):
    with pytest.raises(dr4sr.UserError, match="Did you mean 'tensorboard'"):
        dr4sr.train(tiny_log, logger="tensorbord", **options)
    assert not list(options["out"].glob("stages/[a-z]*"))


@pytest.mark.parametrize(
    ("decay", "factor"),
    [
        ("constant", lambda done: 1),
        ("linear", lambda done: 1 - done),
        ("cosine", lambda done: math.cos(math.pi * done / 2) ** 2),
    ],
)
def test_the_learning_rate_warms_up_and_decays_across_an_interruption(tmp_path, decay, factor):
    class Interrupt(Callback):
        def on_train_epoch_start(self, trainer, module):
            if trainer.current_epoch == 2:
                raise InterruptedError

    schedule = Schedule(learning_rate=0.1, warmup_steps=4, decay=decay, round_steps=3, max_rounds=4)
    recorder, resumed, unbroken = Recorder(), Line(), Line()
    with pytest.raises(InterruptedError):
        fit(Line(), schedule, checkpoint=tmp_path / "saved", callbacks=[recorder, Interrupt()])
    fit(resumed, schedule, checkpoint=tmp_path / "saved", callbacks=[recorder])
    expected = [0.025, 0.05, 0.075, 0.1, *(0.1 * factor(step / 8) for step in range(8))]
    assert [rate for *_, rate in recorder.steps] == pytest.approx(expected)
    fit(unbroken, schedule)
    assert resumed.weight == unbroken.weight != 0
