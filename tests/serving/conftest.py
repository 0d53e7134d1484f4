from dataclasses import replace

import pytest

from dr4sr import Recommender
from dr4sr.data.dataset import Catalogue
from dr4sr.data.vocabulary import Vocabulary
from tests.served import served


@pytest.fixture(scope="module")
def recommender(tiny_run):
    """With names, and with markup for the first ids."""
    plain = Recommender.load(tiny_run)
    ids = ["<b>x</b>", "=1+1", 'a, "b"', *plain.dataset.items.ids[3:]]
    names = Catalogue([f"<i>Item</i> {number}" for number in range(len(ids))])
    dataset = replace(plain.dataset, items=Vocabulary(ids), catalogue=names)
    return Recommender(plain.scorer, dataset, plain.config, plain.variant)


@pytest.fixture(scope="module")
def url(recommender):
    with served(recommender, hosts=["shop.test"]) as url:
        yield url
