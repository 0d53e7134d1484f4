"""The `simulate` command: interactive agents, on simulated users built from a log."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

from dr4sr.artifacts.store import Stage
from dr4sr.baselines.registry import is_network
from dr4sr.config.load import for_variant
from dr4sr.data.load import Source
from dr4sr.errors import UserError
from dr4sr.pipeline.commands import Options, Result, opened
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.variants import check_variants, train_variant
from dr4sr.recommender.diversifier import item_embeddings
from dr4sr.recommender.weights import load_scorer
from dr4sr.rerank.interactive import compare
from dr4sr.rerank.interactive.simulator import check_catalogue


def simulate(data: Source, **options: Unpack[Options]) -> Result:
    """Compare D2RL, C2UCB and a static list, by precision and diversity in each round."""
    with opened(data, options) as context:
        return simulated(context) | {"run": str(context.store.run)}


def simulated(context: Context) -> Result:
    """The item vectors are those of the model on the original data, at the first seed."""
    config, dataset = for_variant(context.config, "original")[0], context.dataset
    if not is_network(config.model):
        raise UserError(f"The simulator needs item embeddings, and {config.model.name} has none.")
    check_catalogue(len(dataset.items), config.simulate)
    check_variants(context, ["original"])
    trained = train_variant(context, "original")
    seeds = list(range(config.seed, config.seed + config.seeds))

    def build(folder: Path) -> dict[str, Any]:
        embeddings = item_embeddings(load_scorer(trained, config, dataset))
        assert embeddings is not None
        agents = compare.simulate(dataset.train, embeddings, config.simulate, seeds)
        return {
            name: {
                measure: {
                    "mean": float(table.mean()),
                    "by_round": table.mean(0).tolist(),
                    "by_seed": table.mean(1).tolist(),
                }
                for measure, table in asdict(curves).items()
            }
            for name, curves in agents.items()
        }

    depends = {"model": trained.key, "simulate": config.simulate, "seeds": seeds}
    stage = context.store.get(Stage("simulate", 2, depends), build)
    return {"agents": stage.summary, "seeds": len(seeds)}
