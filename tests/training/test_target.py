from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from dr4sr.config.load import load_config
from dr4sr.config.schema import Variant
from dr4sr.data.load import load_dataset
from dr4sr.errors import UserError
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.stages.train import TaskSettings
from dr4sr.training.callbacks import Pruning
from dr4sr.training.loop import fit

ITEMS = 40
SMALL = {
    "model": {"width": 16, "args": {"layers": 1, "hidden": 32, "dropout": 0.1}},
    "loss.samples": 16,
    "training": {"batch_events": 200, "round_steps": 3, "max_rounds": 1, "learning_rate": 0.02},
    "training.precision": "float32",
    "training.warmup_steps": 0,
    "personalizer": {"warmup_rounds": 0, "interval": 2, "batch_size": 8, "weight_decay": 0},
}
any_model = pytest.mark.parametrize("model", ["sasrec", "gru4rec"])
any_loss = pytest.mark.parametrize("loss", ["binary", "softmax", "sampled-softmax"])


@pytest.fixture(scope="module")
def chain():
    """Item i leads to item i + 7, or one time in ten to any item."""
    rng = np.random.default_rng(0)
    steps = np.where(rng.random((300, 7)) < 0.9, 7, rng.integers(ITEMS, size=(300, 7)))
    walks = (rng.integers(ITEMS, size=(300, 1)) + steps.cumsum(1)) % ITEMS
    frame = pd.DataFrame({"user": np.arange(300).repeat(7), "item": walks.ravel()})
    return load_dataset(frame, load_config().data)


@pytest.fixture
def prepare(chain):
    def task_and_schedule(personalizer="off", settings=(), **options):
        config = load_config(settings=SMALL | dict(settings), **options)
        settings = TaskSettings.of(config, Variant({"original": 1}, personalizer))
        return settings.build(config.model, chain), config.training

    return task_and_schedule


def flat(module):
    return torch.nn.utils.parameters_to_vector(module.parameters()).detach()


def share_of_rule_followed(task):
    """How often the chain's likeliest next item is among the top three for a test history."""
    test, ids = task.dataset.test, list(task.dataset.items.ids)
    last = test.histories.tail(1).items
    likeliest = np.array([ids.index(str((int(ids[item]) + 7) % ITEMS)) for item in last])
    return (rank_targets(task.model, replace(test, targets=likeliest), True) <= 3).mean()


@any_model
@any_loss
def test_learns_a_markov_chain(prepare, model, loss):
    task, schedule = prepare(model=model, loss=loss)
    assert share_of_rule_followed(task) < 0.25
    fit(task, replace(schedule, round_steps=120))
    assert share_of_rule_followed(task) > 0.7


def test_learns_with_lazy_updates_under_the_personalizer_in_bfloat16(prepare):
    settings = {"training.embedding_updates": "lazy", "training.precision": "bfloat16"}
    task, schedule = prepare("bilevel", settings | {"personalizer.interval": 30})
    fit(task, replace(schedule, round_steps=120))
    assert task.model.items.sparse
    assert share_of_rule_followed(task) > 0.7


@any_model
@any_loss
@pytest.mark.parametrize("updates", ["dense", "lazy"])
def test_the_outer_step_moves_the_personalizer(prepare, model, loss, updates):
    settings = {"training.embedding_updates": updates, "personalizer.learning_rate": 0.1}
    settings["personalizer.neumann_step"] = 0.1
    task, schedule = prepare("bilevel", settings, model=model, loss=loss)
    before = flat(task.personalizer)
    fit(task, schedule)
    # There is no weight decay here, so all movement comes from the hypergradient.
    assert 1e-7 < (flat(task.personalizer) - before).norm() < 10


@pytest.mark.parametrize(("mode", "warmup"), [("fixed", 0), ("bilevel", 1)])
def test_the_personalizer_rests_when_fixed_or_warming_up(prepare, mode, warmup):
    settings = {"personalizer.warmup_rounds": warmup, "personalizer.learning_rate": 1}
    task, schedule = prepare(mode, settings)
    before = flat(task.personalizer)
    fit(task, schedule)
    assert torch.equal(flat(task.personalizer), before)


def test_weights_trained_end_to_end_collapse(prepare):
    task, schedule = prepare("end-to-end")
    fit(task, replace(schedule, round_steps=30))
    batch = task.batches(np.random.default_rng(0))[0]
    assert task.loss(batch) < 0.05 * task.loss(batch, weighted=False)


@any_model
@pytest.mark.parametrize("optimizer", ["adam", "adagrad"])
def test_lazy_updates_touch_only_the_items_of_a_step(prepare, model, optimizer):
    training = {"embedding_updates": "lazy", "optimizer": optimizer, "batch_events": 1}
    settings = {f"training.{name}": value for name, value in training.items()}
    task, schedule = prepare(settings=settings, model=model, loss="binary")
    before = task.model.items.weight.detach().clone()
    fit(task, replace(schedule, round_steps=1))
    # One sequence of five items, and a negative for each of its four targets.
    assert 5 <= (task.model.items.weight != before).any(1).sum() <= 9


def test_stops_after_its_patience_and_keeps_the_best_round(prepare):
    task, schedule = prepare()
    scores, seen = iter([0.1, 0.3, 0.2, 0.3, 0.9]), []
    task.validate = lambda: seen.append(flat(task)) or next(scores)
    history = fit(task, replace(schedule, max_rounds=9, patience=2))
    assert (history.steps, history.best_round) == (12, 1)
    assert torch.equal(flat(task), seen[1])


@pytest.mark.parametrize("updates", ["dense", "lazy"])
def test_a_resumed_training_equals_an_unbroken_one(prepare, tmp_path, updates):
    def trained(rounds, checkpoint):
        settings = {"training.embedding_updates": updates, "personalizer.learning_rate": 1}
        task, schedule = prepare("bilevel", settings)
        task.validate = lambda: None
        history = fit(task, replace(schedule, max_rounds=rounds), checkpoint=checkpoint)
        return history, flat(task).tolist()

    trained(2, tmp_path / "checkpoint")
    assert trained(4, tmp_path / "checkpoint") == trained(4, None)


def test_divergence_is_a_message(prepare):
    task, schedule = prepare(settings={"training.learning_rate": 1e30})
    with pytest.raises(UserError, match=r"diverged.*learning_rate"):
        fit(task, schedule)


@pytest.mark.parametrize(
    ("scores", "rounds", "converged"),
    [
        ([1, 2, 2.9, 9, 9], 3, False),
        ([2, 3, 4, 5, 4, 4, 9], 6, True),
        ([2, 3, 4, 5, 5.01, 5.02, 5.03], 7, True),
    ],
)
def test_a_trial_that_falls_behind_is_pruned_and_a_rising_one_is_not_converged(
    prepare, scores, rounds, converged
):
    task, schedule = prepare()
    task.validate = iter(scores).__next__
    schedule = replace(schedule, round_steps=1, max_rounds=7, patience=2)
    history = fit(task, schedule, callbacks=[Pruning([1, 2, 3, 4])])
    assert (len(history.rounds), history.converged(2)) == (rounds, converged)
