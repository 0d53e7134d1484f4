"""The verdict in plain sentences, as the terminal and the report show it."""

from collections.abc import Iterator

import numpy as np

from dr4sr.evaluation.metrics import cutoff, label, per_user
from dr4sr.experiment.comparison import ONE_SEED
from dr4sr.experiment.evidence import Evidence
from dr4sr.experiment.intervals import paired_interval

_KINDS = {"new": "new items", "repeat": "repeats", "unseen": "items unseen in training"}
# From this share on, one kind of target is said to hold the whole gain, or the whole score.
_NEARLY_ALL = 0.9


def sentences(evidence: Evidence) -> list[str]:
    """A baseline that does as well comes first, since no gain matters beside that."""
    notes = [note for note in evidence.dataset.notes if "(data.bound_users)" in note]
    parts = _baselines, _gain, _teacher, _kinds_of_target
    return [*(sentence for part in parts for sentence in part(evidence)), *notes]


def _baselines(evidence: Evidence) -> Iterator[str]:
    seeds, metric = evidence.variants[evidence.chosen], label(evidence.metric)
    score = evidence.scores(seeds).mean()
    gains = evidence.unbeaten
    for verdict, words in (
        ("hurt", "loses to {}"),
        ("cannot tell", "does not beat {} beyond noise"),
    ):
        if names := [name for name in gains if gains[name].verdict == verdict]:
            theirs = " and ".join(f"{score - gains[name].mean:.4f} for {name}" for name in names)
            yield (
                f"The model {words.format(' or '.join(names))}: its test {metric} is {score:.4f}, "
                f"against {theirs}."
            )


def _gain(evidence: Evidence) -> Iterator[str]:
    name, metric = evidence.subject, label(evidence.metric)
    score = evidence.scores(evidence.variants[name]).mean()
    gains = [found[name] for found in evidence.comparisons.values() if name in found]
    if not gains:
        yield f"No other data to compare with: on {name}, the test {metric} is {score:.4f}."
    for gain in gains:
        against = gain["against"]
        base = evidence.scores(evidence.variants[against]).mean()
        if gain["verdict"] == "not converged":
            yield (
                f"No verdict on {name}, which is not converged against {against}: training on "
                f"{' and '.join(evidence.unconverged(against, name))} was still improving at its "
                "last round. Raise training.max_rounds."
            )
            continue
        claim = f"{name} {gain['verdict']}"
        claim = f"Cannot tell whether {name} helped" if gain["verdict"] == "cannot tell" else claim
        share = f" ({gain['mean'] / base:+.1%})" if base else ""
        seeds = "1 seed" if gain["seeds"] == 1 else f"{gain['seeds']} seeds"
        yield (
            f"{claim}: test {metric} is {score:.4f}, against {base:.4f} for {against}. Over "
            f"{seeds}, the difference is {gain['mean']:+.4f}{share}, with a 95% interval of "
            f"{gain['low']:+.4f} to {gain['high']:+.4f}."
        )
    if gains and gains[0]["provisional"] and gains[0]["verdict"] != "not converged":
        yield ONE_SEED


def _teacher(evidence: Evidence) -> Iterator[str]:
    for name, seeds in evidence.learned.items():
        lead = evidence.difference(seeds, evidence.variants[evidence.chosen])
        if lead.verdict == "helped":
            yield (
                f"The teacher itself beats the model, with {evidence.scores(seeds).mean():.4f}. "
                f"To serve it: dr4sr promote RUN {name}"
            )
    if evidence.teacher and (content := evidence.teacher.summary["content"]):
        yield f"The teacher read item content: {', '.join(content)}. The model sees ids alone."


def _kinds_of_target(evidence: Evidence) -> Iterator[str]:
    kinds, metric = evidence.target_kinds, evidence.metric
    ours, theirs, chosen = (
        evidence.target_scores(evidence.variants[name], "test", metric).mean(0)
        for name in (evidence.subject, evidence.reference, evidence.chosen)
    )
    gain = evidence.comparisons[evidence.reference].get(evidence.subject, {})
    if gain.get("verdict") == "helped" and kinds["new"].any() and kinds["repeat"].any():
        for kind, targets in kinds.items():
            if (ours - theirs)[targets].sum() >= _NEARLY_ALL * (ours - theirs).sum():
                yield (
                    f"Nearly the whole gain lies in {_KINDS[kind]}, which are "
                    f"{targets.mean():.0%} of the targets. On the others, the score goes from "
                    f"{theirs[~targets].mean():.4f} to {ours[~targets].mean():.4f}."
                )
    if kinds["repeat"].any() and chosen.any():
        share = chosen[kinds["repeat"]].sum() / chosen.sum()
        repeats = kinds["repeat"].mean()
        yield f"Repeats are {repeats:.0%} of the targets, and give {share:.0%} of the score."
    if kinds["new"].any():
        items = len(evidence.dataset.items)
        chance = per_user(np.arange(1, min(cutoff(metric), items) + 1), metric).sum() / items
        new = evidence.scores(evidence.variants[evidence.chosen], "test", kinds["new"])
        at_chance = paired_interval(new, np.full_like(new, chance)).verdict != "helped"
        if at_chance or kinds["repeat"].any():
            level = "is no better than chance" if at_chance else "beats chance"
            yield f"On new items the model {level}: {new.mean():.4f} against {chance:.4f}."
    if (unseen := kinds["unseen"].mean()) >= 0.01:
        yield f"{unseen:.0%} of the targets are items unseen in training."
