"""What `train` and `run` do once the log is read."""

from typing import Any

from dr4sr.baselines.registry import is_baseline
from dr4sr.config.load import for_model
from dr4sr.pipeline.blend import blend_rows, check_blend
from dr4sr.pipeline.comparison import choose, compare, mean_metrics
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.diversity import check_diversity, diversity_rows
from dr4sr.pipeline.record import write_record, write_regenerated
from dr4sr.pipeline.regeneration import regenerate_stage
from dr4sr.pipeline.variants import train_variants


def train_one(context: Context, variant: str | None) -> dict[str, Any]:
    variant = (variant or ("original" if is_baseline(context.config.model) else "dr4sr")).lower()
    check_blend(context.config)
    check_diversity(context)
    trained = train_variants(context, [variant])
    rows = blend_rows(context, trained, [variant]) | diversity_rows(context, trained, [variant])
    write_record(context, trained, chosen=variant, **rows)
    metrics = mean_metrics(trained[variant])
    return {"variant": variant, **metrics, **rows, "run": str(context.store.run)}


def run_all(context: Context) -> dict[str, Any]:
    config = for_model(context.config)
    check_blend(config)
    check_diversity(context)
    names = list(dict.fromkeys(name.lower() for name in ("original", *config.run.variants)))
    reference = config.run.reference.lower()
    trained = train_variants(context, names if reference in names else [*names, reference])
    result: dict[str, Any] = {
        "variants": {name: mean_metrics(seeds) for name, seeds in trained.items()},
        "comparisons": compare(trained, reference, "test"),
        "chosen": choose(trained, "original"),
        "seeds": config.seeds,
    }
    if reference != "original":
        result["against_original"] = compare(trained, "original", "test")
    result |= blend_rows(context, trained, ["original", result["chosen"]])
    result |= diversity_rows(context, trained, ["original", result["chosen"]])
    write_record(context, trained, **result)
    if any(config.variants[name].shares.get("generated") for name in trained):
        result["regeneration"] = regenerate_stage(context).summary
        result["regenerated"] = str(write_regenerated(context)[0])
    return result | {"run": str(context.store.run)}
