import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from dr4sr.config.teacher import TeacherConfig
from dr4sr.data.sequences import Sequences
from dr4sr.teacher import content, counts, neighbours
from dr4sr.teacher.events import Events
from dr4sr.teacher.factors import factorise
from dr4sr.teacher.network import Teacher
from dr4sr.teacher.writing import draw, in_folds, label, rewrite

ITEMS = 40


@pytest.fixture(scope="module")
def events():
    rng = np.random.default_rng(0)
    sequences = Sequences.from_lists([rng.integers(ITEMS - 2, size=n) for n in [70, *[6] * 30, 1]])
    size = len(sequences.items)
    return Events(sequences, ITEMS, np.cumsum(rng.integers(3, size=size)), rng.random(size, "f"))


def slow_pairs(events):
    """[earlier, candidate, value]."""
    sums, whole = np.zeros((ITEMS, ITEMS, 8)), events.sequences
    for a, b in np.ndindex(len(whole.items), len(whole.items)):
        j, c, step = whole.items[a], whole.items[b], b - a
        if whole.owners[a] == whole.owners[b] and j != c and abs(step) <= 50:
            near, gap = (abs(step) <= 10) / abs(step) ** 0.5, events.times[b] - events.times[a]
            soon = (1 + gap / events.typical_gap) ** -0.5 if gap > 0 else 0
            ahead = [(0 < step <= 2) / step**2, (step > 0) * near]
            sums[j, c, :6] += [*ahead, (step < 0) * near, 1, soon, ahead[1] * events.strengths[b]]
    scale = 10 / np.sqrt(np.outer(events.counts + 5, events.counts + 5))
    sums[..., 6] = scale * sums[..., 1]
    sums[..., 7] = scale * (sums[..., 1] + sums[..., 2] + 0.1 * sums[..., 3])
    return np.log1p(sums)


def dense(table, part="values"):
    values = getattr(table, part).float().numpy()
    found = np.zeros((ITEMS + 1, ITEMS + 1, *values.shape[2:]))
    found[np.arange(ITEMS + 1)[:, None], table.items.numpy()] = values
    return found[:-1, :-1]


def teacher_of(events, mask, candidates=16, kinds=()):
    config = TeacherConfig(candidates=candidates, recent=5)
    teacher = Teacher(ITEMS, [kind.shape[1] for kind in kinds], config, mask)
    teacher.tables.read_content(kinds)
    teacher.tables.count(events)
    return teacher


@pytest.mark.parametrize("block", [10**6, 50])
def test_pair_counts_are_those_of_two_loops_in_blocks_of_any_size(events, block, monkeypatch):
    monkeypatch.setattr(neighbours, "_PAIRS_PER_BLOCK", block)
    monkeypatch.setattr(counts, "_MOST_STARTS", block // 10)
    found = dense(teacher_of(events, True).tables.pairs)
    np.testing.assert_allclose(found, slow_pairs(events), atol=3e-3)


@pytest.mark.parametrize("onward", [False, True])
def test_two_hops_are_cosines(events, onward):
    lift = counts.lift_table(events)
    table = neighbours.Neighbours(ITEMS, ITEMS, 1)
    table.fill(counts.two_hop_cells(lift, onward))
    rows, others = (
        x / np.sqrt((x**2).sum(1, keepdims=True) + 1e-9)
        for x in (lift.toarray(), lift.toarray().T if onward else lift.toarray())
    )
    np.testing.assert_allclose(
        dense(table, "votes"), rows @ others.T * (1 - np.eye(ITEMS)), atol=2e-3
    )


def test_factors_of_a_table_of_low_rank_keep_its_cosines():
    rng = np.random.default_rng(0)
    table = rng.random((30, 3)) @ rng.random((3, 30))
    rows, unit = factorise(csr_array(table), 3)[0], table / np.linalg.norm(table, axis=1)[:, None]
    np.testing.assert_allclose(rows @ rows.T, unit @ unit.T, atol=1e-3)


@pytest.mark.parametrize("mask", [True, False])
def test_candidates_and_features_are_those_of_dense_tables(events, mask):
    vectors = content.own_vectors(torch.randn(ITEMS, 4, generator=torch.manual_seed(0)))
    tables, whole = teacher_of(events, mask, kinds=[vectors]).tables, events.sequences
    parts, ends = [tables.pairs, tables.hops, tables.onward, tables.similar], np.arange(0, 250, 7)
    votes, values = sum(dense(part, "votes") for part in parts), [dense(part) for part in parts]
    keys = list(tables.vectors[:-1].split(tables.ranks + tables.widths, 1))
    queries = [*keys[:2], tables.earlier[:-1], keys[3]]
    values += [(q @ k.T).numpy()[..., None] for q, k in zip(queries, keys, strict=True)]
    checked = 0
    for block in tables.candidates(whole, ends):
        for row, end in enumerate(ends[block.prefixes]):
            history = whole.items[end - whole.positions[end] : end + 1][::-1]
            ages, last = np.arange(len(history)), history[:5]
            pooling = np.stack([ages == 0, 0.6**ages, 1 / (1 + ages), ages * 0 + 0.2])
            totals = pooling[2, :5] @ votes[last] + tables.prior[:-1].numpy()
            np.add.at(totals, history, -np.inf if mask else 3 / np.sqrt(1 + ages))
            real = block.votes[row].isfinite().numpy()
            chosen = block.items[row].numpy()[real]
            assert len(set(chosen)) == len(chosen)
            np.testing.assert_allclose(
                np.sort(totals[chosen]), np.sort(totals)[-len(chosen) :], 1e-3, 1e-3
            )
            pooled = [
                np.einsum("pa,acv->cvp", pooling[:, :5], x[last][:, chosen]).reshape(
                    len(chosen), -1
                )
                for x in values
            ]
            repeats = [] if mask else [np.sqrt((chosen[:, None] == history) @ pooling.T)]
            own = tables.item_values.numpy()
            prefix = np.log(len(ages)), own[last[0], 0], 1 - len(set(history)) / len(ages)
            expected = np.hstack(
                [*pooled, *repeats, own[chosen], np.tile(prefix, (len(chosen), 1))]
            )
            np.testing.assert_allclose(block.features[row][real], expected, 1e-3, 1e-3)
            checked += 1
    assert checked == len(ends)


def test_draws_follow_the_probabilities():
    chances = torch.tensor([0.5, 0, 0.3, 0.15, 0.05]).expand(4000, -1)
    items, rng = torch.tensor([7, 1, 3, 0, 2]).expand(4000, -1), np.random.default_rng(0)
    shares = np.bincount(draw(chances.log(), items, 3, rng).ravel(), minlength=8) / 12_000
    np.testing.assert_allclose(shares[items[0]], chances[0], atol=0.01)
    assert shares[1] == 0
    assert (draw(torch.full((2, 5), -torch.inf), items[:2], 3, rng) == -1).all()


def test_a_masked_prefix_never_gets_its_own_items(events):
    whole = events.sequences.take(slice(1, None))
    draws = label(teacher_of(events, True), whole, 1.0, 8, np.random.default_rng(0))
    for row, targets in enumerate(draws):
        assert not {*targets} & {*whole.items[row - whole.positions[row] : row + 1], -1}


def test_gamma_runs_from_the_source_to_the_teachers_own(events):
    teacher, sources = teacher_of(events, False), events.sequences
    written = [
        rewrite(teacher, sources, 1.0, gamma, np.random.default_rng(0)) for gamma in (0, 0.5, 1)
    ]
    kept = [(part.items == sources.items)[sources.positions > 0].mean() for part in written]
    assert kept[0] == 1 and 0.4 < kept[1] < 0.65 and kept[2] < 0.25
    assert all((part.items == sources.items)[sources.positions == 0].all() for part in written)


def test_a_fold_is_labelled_without_its_own_pairs():
    events = Events(Sequences.from_lists([[0, 1], [2, 3]]), ITEMS)
    teacher = teacher_of(events, True)
    for (user,) in in_folds(teacher, events, np.arange(2), 2):
        votes = dense(teacher.tables.pairs, "votes")
        assert votes[2 * user, 2 * user + 1] == 0 < votes[2 - 2 * user, 3 - 2 * user]


def test_a_large_catalogue_is_searched_in_parts_that_keep_near_items_together(monkeypatch):
    monkeypatch.setattr(content, "_EXACT_UP_TO", 12)
    groups = torch.arange(ITEMS) % 4
    vectors = content.own_vectors(torch.tensor([[3.0, 1], [3, -1], [-3, 1], [-3, -1]])[groups])
    table = neighbours.Neighbours(ITEMS, 5, 1)
    table.fill(content.similar_cells(vectors, torch.zeros(ITEMS), 5))
    assert (groups[table.items[:-1]] == groups[:, None]).all()
    assert (table.items[:-1] != torch.arange(ITEMS)[:, None]).all()
