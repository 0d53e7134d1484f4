"""The stage that decodes each sequence from each of the regenerator's memories."""

from dr4sr.artifacts.files import write_table
from dr4sr.config.schema import Config, DecodingConfig, PairingConfig, RegeneratorConfig
from dr4sr.data.provenance import write_sequences
from dr4sr.progress import say
from dr4sr.regenerator.decoding import decode, distinct_outputs, distinct_share
from dr4sr.regenerator.network import Regenerator
from dr4sr.regenerator.pairing import regenerator_sources
from dr4sr.stages.stage import Job, Stage, Summary, Workspace


def plan_regenerate(space: Workspace, config: Config, pretrained: Stage) -> Stage:
    settings = {
        name: getattr(config, name) for name in ("regenerator", "pairing", "decoding", "seed")
    }
    title = f"Regenerate at γ = {config.decoding.gamma:g}, seed {config.seed}"
    inputs, data = {"regenerator": pretrained}, {"train": space.digests.train}
    return Stage("regenerate", title, space, _regenerate, settings, inputs, data)


def _regenerate(
    job: Job,
    regenerator: RegeneratorConfig,
    pairing: PairingConfig,
    decoding: DecodingConfig,
    seed: int,
) -> Summary:
    network = Regenerator(len(job.dataset.items), pairing.max_length, regenerator)
    network.load_state_dict(job.inputs["regenerator"].weights())
    sources, users = regenerator_sources(job.dataset.train, pairing)
    outputs = decode(network.to(job.device).eval(), sources, decoding, seed)
    generated = distinct_outputs(outputs, users, regenerator.memories)
    write_sequences(job.folder / "outputs.parquet", outputs)
    write_table(job.folder / "generated.parquet", generated.table())
    say(f"Generated {len(generated):,} distinct sequences.")
    return {
        "generated": len(generated),
        "mean_length": len(generated.sequences.items) / max(len(generated), 1),
        "distinct_share": distinct_share(outputs, regenerator.memories),
        "distinct_share_of_one_memory": 1 / regenerator.memories,
    }
