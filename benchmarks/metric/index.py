"""The index against exact search on 500,000 items: `python index.py RUNS`, after `beauty.py`."""

import sys
import time
from pathlib import Path

import faiss
import numpy as np
import torch
from beauty import scorer_of
from shared import save

from dr4sr.config.data import DataConfig
from dr4sr.data.load import load_dataset
from dr4sr.recommender.index import ItemIndex

ITEMS, QUERIES, PROBES = 500_000, 1000, 300
# The methods take turns, so that other work on the machine slows them alike.
TURNS, EXACT_PER_TURN = 10, 10


def multiplied(vectors: torch.Tensor) -> torch.Tensor:
    """Each new item lies as far from a trained one as that lies from its nearest neighbour.

    It has the trained item's length, and its offset has the covariance of the trained items.
    """
    gaps = torch.from_numpy(faiss.knn(vectors.numpy(), vectors.numpy(), 2)[0][:, 1:]).sqrt()
    parents = torch.randint(len(vectors), (ITEMS,))
    noise = torch.randn(ITEMS, vectors.shape[1]) @ torch.linalg.cholesky(vectors.T.cov()).T
    moved = vectors[parents] + gaps[parents] * torch.nn.functional.normalize(noise)
    return vectors[parents].norm(dim=1, keepdim=True) * torch.nn.functional.normalize(moved)


def milliseconds(search, queries: torch.Tensor) -> float:
    start = time.process_time()
    for query in queries.split(1):
        search(query)
    return 1000 * (time.process_time() - start) / len(queries)


@torch.no_grad()
def measure(model, test) -> dict:
    torch.manual_seed(0)
    vectors, metric = multiplied(model.items.weight.detach()), model.similarity.metric
    asked = test.take(np.random.default_rng(0).permutation(len(test.users))[: QUERIES + PROBES])
    users = np.where(np.arange(len(asked.users)) % 2, asked.users, -1)
    queries, probes = model.encode(asked.histories, users).split([QUERIES, PROBES])
    start = time.process_time()
    index = ItemIndex(vectors, metric, probes)
    built = time.process_time() - start
    flat = (faiss.IndexFlatIP if metric == "dot" else faiss.IndexFlatL2)(vectors.shape[1])
    flat.add(vectors.numpy())
    bias = vectors.square().sum(1) * (0 if metric == "dot" else -0.5)
    exact = flat.search(queries.numpy(), 10)[1]
    found = np.concatenate([index.search(query, 10)[0] for query in queries.split(1)])
    searches = {
        "faiss": (lambda query: flat.search(query.numpy(), 10), EXACT_PER_TURN),
        "torch": (lambda query: torch.addmv(bias, vectors, query[0]).topk(10), EXACT_PER_TURN),
        "index": (lambda query: index.search(query, 10), QUERIES),
    }
    turns = [
        [milliseconds(search, part[:count]) for search, count in searches.values()]
        for part in queries.chunk(TURNS)
    ]
    times = dict(zip(searches, np.median(turns, 0).tolist(), strict=True))
    return {
        "metric": metric,
        "recall@10": float((found[:, :, None] == exact[:, None]).any(1).mean()),
        "cpu_milliseconds": times,
        "speed_up": min(times["faiss"], times["torch"]) / times["index"],
        "build_cpu_seconds": round(built, 1),
        "faiss": faiss.__version__,
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    faiss.omp_set_num_threads(1)
    dataset = load_dataset("beauty", DataConfig())
    for name in ("cml", "mf"):
        save("index", name, measure(scorer_of(Path(sys.argv[1]), name, dataset), dataset.test))
