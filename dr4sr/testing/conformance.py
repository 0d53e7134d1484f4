"""What training, evaluation and serving assume of an encoder, each as a check."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from dr4sr.artifacts.files import read_tensors, write_tensors
from dr4sr.config.schedule import Schedule
from dr4sr.config.schema import ModelConfig
from dr4sr.config.typed import arguments_for
from dr4sr.data.batch import Batch
from dr4sr.data.dataset import Dataset, HeldOut
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences, offsets_of
from dr4sr.data.vocabulary import Vocabulary
from dr4sr.errors import UserError
from dr4sr.losses.softmax import SoftmaxLoss
from dr4sr.models.encoder import Encoder
from dr4sr.models.model import Model
from dr4sr.models.plugins import blaming, forget_files
from dr4sr.models.registry import construct, find_model, supplied_arguments
from dr4sr.models.similarity import Dot
from dr4sr.regeneration.mixture import Mixture
from dr4sr.regeneration.source import SourceData
from dr4sr.training.loop import fit
from dr4sr.training.target import TargetTask

_ITEMS = 30


class _Trial:
    """A new encoder in evaluation mode, and sequences from the shortest to the longest."""

    def __init__(self, kind: type[Encoder], config: ModelConfig) -> None:
        lengths = np.minimum([3, 1, config.max_length, 7, 2, 7], config.max_length)
        items = np.random.default_rng(0).integers(_ITEMS, size=lengths.sum())
        times = np.cumsum(items + 1.0) if kind.needs_times else None
        self.batch = Batch(Sequences(items, offsets_of(lengths), times), np.arange(len(lengths)))
        self.config = config
        offered = supplied_arguments(config, _ITEMS, self.batch.sequences)
        arguments = arguments_for(kind, config.args, "model.args", tuple(offered))
        self.build = lambda: construct(kind, arguments, **offered).eval()
        self.table, self.encoder = torch.randn(_ITEMS, config.width), self.build()
        # A layer that starts at zero would hide what it does once it is trained.
        with torch.no_grad():
            for parameter in self.encoder.parameters():
                parameter.add_(torch.randn_like(parameter), alpha=0.05)

    def output(self, batch: Batch | None = None) -> Tensor:
        batch = batch or self.batch
        return self.encoder(self.table[batch.items], batch)

    def alone(self, row: int) -> Tensor:
        """The output for the prefix that ends at `row`, in a batch of its own."""
        return self.output(self.batch.prefixes(np.array([row])))


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise UserError(fault)


def _same(ours: Tensor, theirs: Tensor, fault: str) -> None:
    margin = 1e-4 * float(theirs.detach().abs().max()) + 1e-6
    _require(ours.shape == theirs.shape and (ours - theirs).abs().max() <= margin, fault)


def _shapes(trial: _Trial) -> None:
    x, output = trial.table[trial.batch.items], trial.output()
    given = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
    _require(given == list(x.shape), f"forward got {list(x.shape)} and gave {given}, not the same.")
    _require(output.isfinite().all(), "The output has NaN or infinite values.")


def _repeatability(trial: _Trial) -> None:
    fault = "Two calls in evaluation mode differ. Dropout and noise must heed self.training."
    _same(trial.output(), trial.output(), fault)


def _last_rows(trial: _Trial) -> None:
    last = trial.encoder.last(trial.table[trial.batch.items], trial.batch)
    _same(last, trial.output()[trial.batch.last_rows], "last differs from forward's last rows.")


def _independence(trial: _Trial) -> None:
    alone = torch.cat([trial.alone(int(row)) for row in trial.batch.last_rows])
    fault = (
        "A sequence's output depends on the others in its batch, or on padding. Their rows lie "
        "end to end: keep them apart, as with batch.pad and batch.unpad."
    )
    _same(alone, trial.output(), fault)


def _causality(trial: _Trial) -> None:
    if not trial.encoder.causal:
        return
    fault = (
        "A row's output depends on later rows, so training would see its own targets. Mask "
        "them, or set `causal = False` in the class."
    )
    for last in trial.batch.last_rows.tolist():
        whole = trial.alone(last)
        for cut in range(1, len(whole), max(len(whole) // 8, 1)):
            _same(trial.alone(last - cut), whole[:-cut], fault)


def _second_derivative(trial: _Trial) -> None:
    trial.table.requires_grad_()
    inputs = [
        trial.table,
        *(tensor for tensor in trial.encoder.train().parameters() if tensor.requires_grad),
    ]
    with sdpa_kernel(SDPBackend.MATH):
        loss = trial.output().sin().sum()
        gradients = torch.autograd.grad(loss, inputs, create_graph=True, allow_unused=True)
        _require(gradients[0] is not None, "No gradient reaches the item embeddings.")
        torch.stack(
            [tensor.abs().square().sum() for tensor in gradients if tensor is not None]
        ).sum().backward()
    curvatures = [tensor.grad for tensor in inputs if tensor.grad is not None]
    _require(
        all(tensor.isfinite().all() for tensor in curvatures), "It has NaN or infinite values."
    )


def _mixed_precision(trial: _Trial) -> None:
    trial.table.requires_grad_()
    trial.encoder.train()
    with torch.autocast("cpu", torch.bfloat16):
        output = trial.output()
    output.float().sum().backward()


def _save_and_load(trial: _Trial) -> None:
    # What a step of training changes must be saved too.
    trial.encoder.train()(trial.table[trial.batch.items], trial.batch)
    trial.encoder.eval()
    before = trial.output()
    with TemporaryDirectory() as folder:
        write_tensors(Path(folder, "weights"), trial.encoder.state_dict())
        trial.encoder = trial.build()
        trial.encoder.load_state_dict(read_tensors(Path(folder, "weights")))
    fault = (
        "A loaded copy gives another output. Keep every tensor in a parameter or a buffer, and "
        "lists of layers in nn.ModuleList."
    )
    _same(trial.output(), before, fault)


def _training(trial: _Trial) -> None:
    """Real steps, with the optimizer, the encoder's own loss, averaging and a checkpoint."""
    sequences, config = trial.batch.sequences, trial.config
    nothing = HeldOut(sequences.items[:0], sequences.take(slice(0)), sequences.items[:0])
    names = Vocabulary(map(str, range(_ITEMS)))
    dataset = Dataset("trial", names, names, sequences, sequences, nothing, nothing, False)
    originals = UserSequences.of(sequences, trial.batch.users)
    data = SourceData(_ITEMS, 0, config.max_length, False, sequences, originals)
    model = Model(_ITEMS, config.width, config.max_length, trial.encoder, Dot())
    task = TargetTask(model, SoftmaxLoss(), Mixture({"original": 1}, {}, data, Schedule()), dataset)
    with TemporaryDirectory() as folder:
        for rounds in (1, 2):
            schedule = Schedule(
                round_steps=2, max_rounds=rounds, average_steps=2, precision="float32"
            )
            fit(task, schedule, checkpoint=Path(folder, "checkpoint"), title="A trial training")


_Check = Callable[[_Trial], None]
# Without these, the others would fail for the same cause.
_FIRST: dict[str, _Check] = {"shapes": _shapes, "repeatability": _repeatability}
_OTHERS: dict[str, _Check] = {
    "last rows": _last_rows,
    "independence": _independence,
    "causality": _causality,
    "second derivative": _second_derivative,
    "mixed precision": _mixed_precision,
    "save and load": _save_and_load,
    "training": _training,
}


def check_encoder(
    model: str | type[Encoder], width: int = 64, max_length: int = 50, **arguments: Any
) -> list[str]:
    """Return the names of the checks, or raise an AssertionError that says which failed and why.

    `model` is a class, or a name as for `--model`. `arguments` go to its constructor.
    """
    forget_files()
    kind = find_model(model) if isinstance(model, str) else model
    config = ModelConfig(kind.__name__, width, max_length, args=arguments)
    if not issubclass(kind, Encoder):
        raise AssertionError(f"{kind.__name__} must be a subclass of dr4sr.Encoder.")
    faults = []
    for name, check in (_FIRST | _OTHERS).items():
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            try:
                with blaming("It raised"):
                    check(_Trial(kind, config))
            except UserError as fault:
                faults.append(f"- {name}: {fault}")
        if faults and name in _FIRST:
            break
    if faults:
        raise AssertionError("\n".join([f"{kind.__name__} does not conform:", *faults]))
    return [*_FIRST, *_OTHERS]
