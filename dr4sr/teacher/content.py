"""Item content as vectors whose dot product is a similarity, and each item's most similar."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.teacher.neighbours import Cells

# A larger catalogue is cut into parts of similar items, so that the search grows linearly.
_EXACT_UP_TO = 20_000
_BLOCK = 512
_WIDTH = 256


def label_vectors(labels: Sequences) -> Tensor:
    """Each item's categories, attributes or words, weighted by inverse frequency."""
    counts = np.bincount(labels.items, minlength=1)
    matrix = csr_array(
        (np.ones(len(labels.items)), labels.items, labels.offsets), (len(labels), len(counts))
    )
    # What only one item has links no two.
    shared = np.flatnonzero(counts > 1)
    matrix = matrix[:, shared] @ diags_array(np.log(len(labels) / counts[shared]))
    projection = np.eye(len(shared))
    if len(shared) > _WIDTH:
        projection = np.random.default_rng(0).standard_normal((len(shared), _WIDTH))
    return F.normalize(torch.from_numpy(matrix @ projection).float())


def title_vectors(titles: Sequence[str], model: str) -> Tensor:
    if model == "words":
        words = [sorted(set(re.findall(r"\w+", title.casefold()))) for title in titles]
        codes = pd.factorize(np.array([word for own in words for word in own], object))[0]
        return label_vectors(Sequences.from_lengths(codes, [len(own) for own in words]))
    try:
        from sentence_transformers import SentenceTransformer
    except ModuleNotFoundError:
        raise UserError(
            f"teacher.text={model} needs an extra: pip install 'dr4sr[text]'."
        ) from None
    try:
        encoder = SentenceTransformer(model, device="cpu", model_kwargs={"use_safetensors": True})
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot load the text model {model}: {error}") from None
    return own_vectors(torch.from_numpy(encoder.encode(list(titles))))


def own_vectors(vectors: Tensor) -> Tensor:
    """Centred, and on their principal axes if they are wide. A row of zeros stays one."""
    known = vectors.any(1, keepdim=True)
    vectors = (vectors - vectors.sum(0) / known.sum().clamp(1)) * known
    if vectors.shape[1] > _WIDTH:
        vectors = vectors @ torch.linalg.eigh(vectors.T @ vectors)[1][:, -_WIDTH:]
    return F.normalize(vectors)


def similar_cells(vectors: Tensor, prior: Tensor, width: int) -> Iterator[Cells]:
    """Each item's nearest. `prior` decides among items with the same content."""
    for members in _parts(vectors, torch.arange(len(vectors))):
        part, count = vectors[members], min(width, len(members))
        for first in range(0, len(members), _BLOCK):
            scores = torch.addmm(prior[members], part[first : first + _BLOCK], part.T).numpy()
            np.fill_diagonal(scores[:, first:], -1)
            nearest = np.argpartition(scores, -count, 1)[:, -count:]
            cosines = np.take_along_axis(scores, nearest, 1) - prior[members].numpy()[nearest]
            rows = members[first : first + _BLOCK].numpy().repeat(count)
            yield rows, members.numpy()[nearest].ravel(), cosines.ravel(), cosines.reshape(-1, 1)


def _parts(vectors: Tensor, members: Tensor) -> Iterator[Tensor]:
    """Halved along the principal axis until they are small enough."""
    if len(members) <= _EXACT_UP_TO:
        yield members.sort()[0]
        return
    part = vectors[members]
    order = (part @ torch.linalg.eigh(part.T.cov())[1][:, -1]).argsort(stable=True)
    for half in members[order].chunk(2):
        yield from _parts(vectors, half)
