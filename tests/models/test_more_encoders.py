import numpy as np
import pytest
import torch
import torch.nn.functional as F

import dr4sr
from dr4sr.cli.recommend import serve
from dr4sr.config.load import for_variant, load_config
from dr4sr.data.load import load_dataset
from dr4sr.losses.registry import LOSSES
from dr4sr.models.bsarec import BSARec
from dr4sr.models.hstu import HSTU
from dr4sr.stages.train import TaskSettings
from dr4sr.testing import check_encoder

NETWORKS = "sasrec gru4rec fmlp gce-gnn cl4srec bsarec hstu esasrec mf cml lrml transcf mrmn"
CODE = """
import torch
from torch import nn
import dr4sr

class Complex(dr4sr.Encoder):
    def __init__(self, width):
        super().__init__()
        self.gain = nn.Parameter(torch.randn(width, dtype=torch.complex64))

    def forward(self, x, batch):
        return (x.float() * self.gain * self.gain).real.tanh()

class Timed(dr4sr.Encoder):
    needs_times = True

    def __init__(self, width):
        super().__init__()
        self.clock = nn.Parameter(torch.randn(width))

    def forward(self, x, batch):
        return (x + self.clock * batch.times.nan_to_num().log1p()[:, None] / 50).tanh()

class Broken(Complex):
    def extra_loss(self, batch, embed):
        return embed(batch.items).view(7, 11, -1).sum()
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "own.py").write_text(CODE)
    return tmp_path / "own.py"


@pytest.mark.parametrize("name", ["bsarec", "hstu", "esasrec"])
def test_they_conform(name):
    assert "training" in check_encoder(name, width=8, max_length=20, heads=2)


def one_sequence(encoder, length):
    torch.manual_seed(0)
    x, batch = torch.randn(length, 8), dr4sr.Batch(dr4sr.Sequences.from_lists([range(length)]))
    return x, encoder.eval()(x, batch), encoder.positions.weight[:length]


@torch.no_grad()
def test_bsarecs_last_row_is_the_papers_filter_on_a_left_padded_prefix():
    encoder = BSARec(8, 20, alpha=1.0, frequencies=5, layers=1)
    (x, found, positions), block = one_sequence(encoder, 7), encoder.blocks[0]
    padded = F.pad(encoder.norm(x + positions), (0, 0, 13, 0))
    spectrum = torch.fft.rfft(padded, dim=0)
    spectrum[5 // 2 + 1 :] = 0
    low = torch.fft.irfft(spectrum, 20, dim=0)
    expected = block.feed_forward(block.filtered(padded, low + block.sqrt_beta**2 * (padded - low)))
    torch.testing.assert_close(found[-1], expected[-1], atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_hstu_is_its_formula():
    encoder = HSTU(8, 20, layers=1)
    block = encoder.blocks[0]
    block.project.weight.normal_(std=0.5)
    x, found, positions = one_sequence(encoder, 18)
    x = x * 8**0.5 + positions
    u, q, k, v = F.silu(block.project(F.layer_norm(x, (8,)))).chunk(4, 1)
    pooled = [
        sum(F.silu(q[i] @ k[j] + block.by_distance[i - j]) / 20 * v[j] for j in range(i + 1))
        for i in range(18)
    ]
    expected = x + block.output(u * F.layer_norm(torch.stack(pooled), (8,), eps=1e-6))
    torch.testing.assert_close(found, encoder.norm(expected), atol=1e-4, rtol=1e-4)


def test_complex_parameters_train_under_the_personalizer_and_load(
    tiny_log, tiny_recipe, tmp_path, code
):
    check_encoder(name := f"{code}:Complex")
    settings = {"variants.thinned.personalizer": "bilevel"}
    dr4sr.train(
        tiny_log, "thinned", model=name, config=tiny_recipe, out=tmp_path / "run", settings=settings
    )
    assert dr4sr.StoredRun(tmp_path / "run", name).scorer().encoder.gain.imag.any()


def test_a_fault_in_an_encoders_own_loss_is_one_message(tiny_log, tiny_recipe, tmp_path, code):
    with pytest.raises(AssertionError, match=r"training: .*own.py, line"):
        check_encoder(f"{code}:Broken")
    with pytest.raises(dr4sr.UserError, match=r"own.py, line"):
        dr4sr.train(tiny_log, "original", model=f"{code}:Broken", config=tiny_recipe, out=tmp_path)


def test_an_encoder_may_read_times(tiny_log, tiny_recipe, tmp_path, code):
    check_encoder(name := f"{code}:Timed")
    options = {"model": name, "config": tiny_recipe, "out": tmp_path / "run"}
    dr4sr.train(tiny_log, "taught", **options)
    recommender, user = dr4sr.Recommender.load(tmp_path / "run", model=name), tiny_log["user_id"][0]
    own = tiny_log[tiny_log["user_id"] == user]
    batch = dr4sr.Batch(recommender.stored(user).sequences)
    assert np.allclose(batch.times, np.sort(own["timestamp"]) - own["timestamp"].min())
    hurried = own.assign(timestamp=1_700_000_000 + own["timestamp"].rank().astype(int))
    assert list(recommender.recommend(own)["score"]) != list(
        recommender.recommend(hurried)["score"]
    )
    with pytest.raises(dr4sr.UserError, match="as a log with times"):
        recommender.recommend(list(own["item_id"]))
    with pytest.raises(dr4sr.UserError, match="no dates"):
        dr4sr.train(tiny_log, "original", time="off", **options)


def test_all_that_asks_such_a_model_gives_it_times(tiny_log, tiny_recipe, tmp_path, code):
    run, name, user = tmp_path / "run", f"{code}:Timed", tiny_log["user_id"][0]
    extras = {"blend": "rules", "diversify": "dpp,dpp-deep"}
    result = dr4sr.train(tiny_log, "rsir", model=name, config=tiny_recipe, out=run, **extras)
    plain = result["diversity"]["rsir"]["methods"]["plain"]["test"]["ndcg@10"]
    assert plain == pytest.approx(result["test"]["ndcg@10"])
    own = tiny_log[tiny_log["user_id"] == user]
    for options in ({"index": True}, {"blend": "rules"}):
        recommender = dr4sr.Recommender.load(run, model=name, **options)
        batch = dr4sr.Batch(recommender.stored(user).sequences)
        assert np.allclose(batch.times, np.sort(own["timestamp"]) - own["timestamp"].min())
        assert len(recommender.recommend(own, k=3)) == 3
    with pytest.raises(dr4sr.UserError, match="a request has none"):
        serve(run, model=name, blend="rules")


@pytest.fixture(scope="module")
def dataset(tiny_log, tiny_recipe):
    return load_dataset(tiny_log, load_config(recipe=tiny_recipe).data)


def task_of(dataset, model, loss=None, variant="original", **settings):
    config = load_config(model=model, loss=loss, settings={"model.width": 8} | settings)
    config, variant = for_variant(config, variant)
    return TaskSettings.of(config, variant).build(config.model, dataset)


@pytest.mark.parametrize("model", ["cml", "sasrec"])
@pytest.mark.parametrize("updates", ["dense", "lazy"])
def test_a_batch_with_no_examples_changes_nothing(dataset, model, updates):
    settings = {"variants.thinned.personalizer": "bilevel", "personalizer.warmup_rounds": 0}
    task = task_of(
        dataset, model, None, "thinned", **settings, **{"training.embedding_updates": updates}
    )
    full = task.data.sample(3, np.random.default_rng(0))
    empty = dr4sr.Batch.for_training(full.sequences, full.users, full.examples.take(np.arange(0)))
    (loss := task.loss(empty)).backward()
    assert loss == 0 and task.model.items.weight.grad.is_sparse == (updates == "lazy")
    for data in (task.original, task.data):
        data.sample = lambda *_: empty
        task.after_step(empty)
        assert all(parameter.isfinite().all() for parameter in task.personalizer.parameters())


@pytest.mark.parametrize(
    ("model", "loss"),
    [*((name, None) for name in NETWORKS.split()), *(("sasrec", name) for name in LOSSES)],
)
def test_a_step_reads_no_value_from_its_device(dataset, model, loss):
    """Reading a value makes a GPU wait. The meta device has none to give."""
    task = task_of(dataset, model, loss)
    if loss and LOSSES[loss].needs_kernel:
        task.criterion.vectors = F.normalize(torch.randn(len(dataset.items), 4))
    batch = task.data.sample(20, np.random.default_rng(0)).to(torch.device("meta"))
    task.to("meta").loss(batch).backward()
    assert task.model.items.weight.grad.is_meta
