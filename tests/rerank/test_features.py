import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.rerank.features import category_features, item_features

CATEGORIES = Sequences.from_lists([[4, 9], [9, 20], [], []])
EMBEDDINGS = torch.tensor([[3.0, 0], [-1, 0], [0, 1], [0, 5]])


@pytest.mark.parametrize(
    ("source", "cosine"),
    [("embeddings", -1), ("categories", 0.5), ("both", -0.25), ("auto", -0.25)],
)
def test_cosines_by_source(source, cosine):
    features = item_features(EMBEDDINGS, CATEGORIES, source)
    assert (features @ features.T)[[0, 0, 2], [1, 2, 3]].tolist() == pytest.approx([cosine, 0, 1])


def test_many_categories_keep_a_fixed_width_and_nearly_their_cosines():
    marks = np.random.default_rng(0).random((200, 1000)) < 0.01
    features = category_features(Sequences.from_lengths(marks.nonzero()[1], marks.sum(1)))
    exact = normalize(torch.tensor(marks).float())
    assert features.shape == (200, 128)
    assert (features @ features.T - exact @ exact.T).std() < 0.1


def test_a_missing_source_is_named():
    with pytest.raises(UserError, match="no categories"):
        item_features(EMBEDDINGS, None, "categories")
    with pytest.raises(UserError, match="no embeddings"):
        item_features(None, CATEGORIES, "both")
