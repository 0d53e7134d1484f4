"""From settings to stages. Planning builds nothing, and refuses what a later stage would."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from dr4sr.config.load import CONTROL, for_variant
from dr4sr.config.schema import ORIGINAL, Config, ModelConfig, Variant
from dr4sr.config.typed import arguments_for
from dr4sr.errors import UserError, unknown
from dr4sr.evaluation.metrics import cutoff
from dr4sr.losses.registry import needs_kernel
from dr4sr.models.model import Model
from dr4sr.models.plugins import forget_files
from dr4sr.models.registry import build_model, completed, model_class
from dr4sr.models.sasrec import SASRec
from dr4sr.recommender.reranking import Rerankers
from dr4sr.regeneration.mixture import check_shares, source_arguments, target_sources
from dr4sr.regeneration.registry import SOURCES
from dr4sr.rerank.registry import find_reranker
from dr4sr.stages.baseline import plan_baseline
from dr4sr.stages.kernel import plan_kernel
from dr4sr.stages.label import plan_labels, plan_written
from dr4sr.stages.mine import plan_mine
from dr4sr.stages.pretrain import plan_pretrain
from dr4sr.stages.regenerate import plan_regenerate
from dr4sr.stages.source import plan_control, plan_source, source_class
from dr4sr.stages.stage import Stage, Workspace
from dr4sr.stages.teacher import plan_teacher
from dr4sr.stages.train import plan_train
from dr4sr.stages.training_set import STORED, MixtureSettings, plan_regenerated
from dr4sr.training.devices import choose_device
from dr4sr.training.loggers import check_logger


class Planner:
    def __init__(self, space: Workspace, callbacks: Sequence[Any] = ()) -> None:
        forget_files()
        choose_device(space.device)
        check_logger(space.logger)
        self.space, self.callbacks = space, callbacks
        # A finished teacher, to be used in place of the one that the settings describe.
        self.teacher: Stage | None = None
        self._checked: list[ModelConfig] = []

    def variant(self, config: Config, name: str, rival: Stage | None = None) -> Stage:
        """The target model, trained on a named variant. It is pruned if it falls behind `rival`."""
        config, variant = for_variant(config, name)
        stage = self.model(config, variant, f"{config.model.name} on {name}", self.callbacks)
        return (
            replace(stage, inputs={**stage.inputs, "rival": rival})
            if rival and stage.name == "train"
            else stage
        )

    def model(
        self, config: Config, variant: Variant, title: str, callbacks: Sequence[Any] = ()
    ) -> Stage:
        self.check(config, variant)
        kind, inputs = model_class(config.model.name), self.source_inputs(config, variant)
        if not issubclass(kind, Model):
            inputs |= self.needed(config, [kind.fitted_by] if kind.fitted_by else [])
            return plan_baseline(self.space, config, variant, inputs, title)
        if needs_kernel(config.loss):
            inputs["kernel"] = plan_kernel(self.space, config.dsl.kernel, config.seed)
        if base := kind.pretraining(replace(config, model=completed(config.model))):
            inputs["base"] = self.model(base, ORIGINAL, f"{base.model.name} on original")
        return plan_train(self.space, config, variant, inputs, title, callbacks)

    def blend(self, network: Stage, config: Config) -> Stage:
        own, title = (
            replace(config, model=ModelConfig("blend")),
            f"rules blended with {network.title}",
        )
        return plan_baseline(self.space, own, ORIGINAL, {"base": network}, title, config.model.name)

    def source_inputs(self, config: Config, variant: Variant) -> dict[str, Stage]:
        inputs: dict[str, Stage] = {}
        for name in variant.used_shares:
            own = name if name in SOURCES or name in config.sources else name.removesuffix(CONTROL)
            needed = self.needed(config, getattr(source_class(own, config), "needs", ()))
            # Code that a stored run could not import again is run ahead of training.
            if own not in SOURCES or "model" in needed:
                stage = plan_source(self.space, config, own, needed)
                needed = {STORED + name: stage if own == name else plan_control(stage, config)}
            inputs |= needed
        return dict(sorted(inputs.items()))

    def needed(self, config: Config, roles: Sequence[str]) -> dict[str, Stage]:
        """The stages that a source's `needs`, or a baseline's `fitted_by`, name."""
        stages: dict[str, Callable[[], Stage]] = {
            "patterns": lambda: plan_mine(self.space, config.mining),
            "generated": lambda: plan_regenerate(self.space, config, self.regenerator(config)),
            "teacher": lambda: self.teacher or plan_teacher(self.space, config),
            "labels": lambda: plan_labels(stages["teacher"](), config.labelling),
            "written": lambda: plan_written(stages["teacher"](), config.labelling),
            "model": lambda: self.model(config, ORIGINAL, f"{config.model.name} on original"),
        }
        for role in set(roles) - set(stages):
            raise unknown("need of a source:", role, stages)
        return {role: stages[role]() for role in roles}

    def regenerator(self, config: Config) -> Stage:
        """Its embeddings come from a SASRec, which may be the `original` variant itself."""
        network, pairing, embedding = config.regenerator, config.pairing, config.embedding
        if network.width % network.heads:
            raise UserError(
                f"The setting regenerator.heads ({network.heads}) must divide regenerator.width "
                f"({network.width})."
            )
        args = arguments_for(SASRec, embedding.args, "embedding.args", ("width", "max_length"))
        shape = network.width, pairing.max_length, pairing.long_histories, network.attention_init
        own = replace(config, model=ModelConfig("sasrec", *shape, args), loss=embedding.loss)
        data = Variant({"original": 1.0, "mined": float(embedding.patterns)})
        embeddings = self.model(replace(own, training=embedding.training), data, "item embeddings")
        return plan_pretrain(self.space, config, embeddings)

    def regenerated(self, config: Config, name: str) -> Stage:
        """One epoch of a variant, in the user's own ids."""
        config, variant = for_variant(config, name)
        self.check(config, variant)
        plain = for_variant(config, variant.as_sequences)[1] if variant.as_sequences else variant
        inputs = self.source_inputs(config, variant) | self.source_inputs(config, plain)
        return plan_regenerated(self.space, MixtureSettings.of(config, plain), inputs)

    def rerankers(self, config: Config, has_embeddings: bool) -> Rerankers:
        """Refuses features that the items lack."""
        categories = self.space.dataset.catalogue.categories
        rerankers = Rerankers(config.diversify, config.rerank, categories)
        stand_in = torch.ones(len(self.space.dataset.items), 1) if has_embeddings else None
        trial = replace(rerankers, embeddings=stand_in)
        for method in rerankers.methods:
            if trial.features.numel() and not find_reranker(method).learner:
                trial.build(method, config.rerank, None)
        return rerankers

    def check(self, config: Config, variant: Variant) -> None:
        for source in (*variant.shares, *config.sources):
            source_arguments(source, config.sources)
        for source in (name for name in SOURCES if "from" in config.sources.get(name, {})):
            raise UserError(f"There is a source {source} already. Give yours another name.")
        check_shares(variant.shares)
        for metric in config.evaluation.reported:
            cutoff(metric)
        for source in set(config.personalizer.exempt) - set(SOURCES):
            raise unknown("source in personalizer.exempt:", source, SOURCES)
        if config.model not in self._checked:
            dataset = self.space.dataset
            build_model(config.model, len(dataset.items), dataset.train, dataset.side_data)
            self._checked.append(config.model)
        if not variant.is_original and (why := _unfit(config.model.name, variant)):
            raise UserError(f"{config.model.name} cannot take this variant: {why}. Use original.")


def _unfit(model: str, variant: Variant) -> str | None:
    kind = model_class(model)
    if kind.original_only:
        return "it is built on each real user's history"
    if issubclass(kind, Model):
        return None
    if variant.personalizer != "off":
        return "it has no loss for a personalizer to weight"
    return (
        "it counts sequences, and those are drawn targets"
        if target_sources(variant.shares)
        else None
    )
