"""`onnx`: a trained model that scores one history, with its vocabulary."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.evaluation.scorer import masked_scores
from dr4sr.models.model import Model
from dr4sr.recommender.stored_run import StoredModel

_CHECKED = 20


class OneHistory(nn.Module):
    """A causal encoder ignores later rows, so every history can be padded to one length."""

    def __init__(self, model: Model, mask_history: bool) -> None:
        super().__init__()
        self.model, self.mask_history = model, mask_history

    def forward(self, history: Tensor) -> Tensor:
        model, size = self.model, self.model.max_length
        count = torch.ones_like(history).sum(0, keepdim=True)
        rows = (torch.arange(size) + (count - size).clamp(min=0)).minimum(count - 1)
        batch = Batch(Sequences.from_lengths(np.zeros(size), [size]))
        # These two are the graph's. All else that a batch derives is the same for any history.
        vars(batch).update(items=history[rows], last_rows=count.clamp(max=size) - 1)
        scores = model.score(model.last_queries(batch))[0]
        return scores.index_fill(0, history, -torch.inf) if self.mask_history else scores


def _obstacle(model: object) -> str | None:
    if not isinstance(model, Model) or model.own_similarity or model.original_only:
        return "only a network that reads a sequence of items can be"
    if not model.encoder.causal:
        return "its encoder is not causal, so its graph depends on the history's length"
    return "its encoder reads event times" if model.needs_times else None


def write_onnx(stored: StoredModel, folder: Path) -> None:
    if not stored.is_trained:
        raise UserError(f"No model was trained on {stored.variant}. Use `dr4sr train` first.")
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise UserError("The onnx format needs an extra: pip install 'dr4sr[onnx]'.")
    model, refusal = stored.load(), f"{stored.config.model.name} cannot be exported to ONNX"
    if obstacle := _obstacle(model):
        raise UserError(f"{refusal}: {obstacle}.")
    assert isinstance(model, Model)
    dataset, path = stored.dataset, folder / "model.onnx"
    histories = dataset.train.take(np.argsort(dataset.train.lengths))
    histories = histories.take(np.linspace(0, len(histories) - 1, _CHECKED).astype(np.int64))
    with torch.no_grad(), warnings.catch_warnings():
        # This also fills the caches, such as that of GCE-GNN's smoothed embeddings.
        hidden = histories if dataset.mask_history else None
        expected = masked_scores(model, model.encode(histories), hidden).numpy()
        warnings.simplefilter("ignore")
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        try:
            torch.onnx.export(
                OneHistory(model, dataset.mask_history).eval(),
                (torch.zeros(3, dtype=torch.int64),),
                path,
                input_names=["history"],
                output_names=["scores"],
                dynamic_shapes=({0: "length"},),
                external_data=False,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise UserError(f"{refusal}: {cause}") from None
    if not _agrees(path, histories, expected):
        raise UserError(f"{refusal}: the exported graph gives other scores than the model.")
    (folder / "items.json").write_text(json.dumps(dataset.items.ids.tolist()), encoding="utf-8")


def _agrees(path: Path, histories: Sequences, expected: np.ndarray) -> bool:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    scores = [session.run(None, {"history": histories[row]})[0] for row in range(len(histories))]
    return np.allclose(scores, expected, rtol=1e-3, atol=1e-3)
