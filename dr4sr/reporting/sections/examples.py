"""A few sources, each with the K sequences that the regenerator wrote from it."""

from typing import Any

import numpy as np

from dr4sr.artifacts.files import read_table
from dr4sr.config.load import for_variant
from dr4sr.data.traced import from_arrow
from dr4sr.data.windows import windows
from dr4sr.reporting.study import Study

_EXAMPLES = 3
_READABLE_LENGTH = 7


def examples(study: Study) -> dict[str, Any] | None:
    found = [
        (name, key)
        for name in (study.subject, *study.variants)
        for key in study.first_stage(name).summary.get("inputs", ())
        if key.startswith("regenerate-") and key in study.manifests
    ]
    if not found:
        return None
    variant, key = found[0]
    config, stage = for_variant(study.config, variant)[0], study.store.open(key)
    dataset, pairing, count = study.dataset, config.pairing, config.regenerator.memories
    sources, users = windows(dataset.train, pairing.max_length, pairing.long_histories == "last")
    outputs = from_arrow(read_table(stage.path / "outputs.parquet")["items"])
    # Picked by length and by lot, never by how the outputs look.
    order = np.random.default_rng(0).permutation(len(sources))
    order = order[np.argsort(abs(sources.lengths[order] - _READABLE_LENGTH), kind="stable")]
    shown = [
        {
            "user": dataset.users.ids[users[source]],
            "source": sources[source].tolist(),
            "outputs": [outputs[source * count + memory].tolist() for memory in range(count)],
        }
        for source in order[:_EXAMPLES]
    ]
    names = dataset.catalogue.names or dataset.items.ids
    return {"shown": shown, "names": names, "summary": stage.summary, "memories": count}
