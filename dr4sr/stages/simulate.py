"""The stage that plays interactive agents against users simulated from a log."""

from dataclasses import asdict

from dr4sr.config.diversity import SimulateConfig
from dr4sr.config.schema import Config
from dr4sr.recommender.loading import load_model
from dr4sr.rerank.interactive.compare import simulate
from dr4sr.rerank.interactive.simulator import check_catalogue
from dr4sr.stages.stage import Job, Stage, Summary


def plan_simulate(model: Stage, config: Config) -> Stage:
    space, seeds = model.workspace, list(config.seed_range)
    check_catalogue(len(space.dataset.items), config.simulate)
    settings = {"config": config.simulate, "seeds": seeds, "code": config.model.name}
    identity = {"train": space.digests.train, "code": None}
    return Stage("simulate", "Simulate", space, _simulate, settings, {"model": model}, identity)


def _simulate(job: Job, config: SimulateConfig, seeds: list[int], code: str) -> Summary:
    embeddings = load_model(job.inputs["model"], job.dataset, code).item_vectors()
    assert embeddings is not None
    return {
        name: {
            measure: {
                "mean": float(table.mean()),
                "by_round": table.mean(0).tolist(),
                "by_seed": table.mean(1).tolist(),
            }
            for measure, table in asdict(curves).items()
        }
        for name, curves in simulate(job.dataset.train, embeddings, config, seeds).items()
    }
