"""The commands as functions. Each returns what `--json` prints, and a mistake raises `UserError`.

The command line is made from these signatures. Torch is imported only by those that need it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Unpack, cast

from dr4sr import results
from dr4sr.config import options as opt
from dr4sr.config.load import for_variant, given_settings, resolve
from dr4sr.config.options import Names, Option
from dr4sr.data.benchmarks import BENCHMARKS
from dr4sr.data.inspect import inspect_log
from dr4sr.data.load import Source
from dr4sr.errors import UserError
from dr4sr.experiment.session import benchmark_of, opened
from dr4sr.ranks import rank
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.runs.records import REGENERATED, REPORT, RunFolder
from dr4sr.stages.pair import plan_pair

Data = Annotated[Source, Option("A benchmark's name, demo, or a log.", positional=True)]


def inspect(
    data: Data,
    sequences: Annotated[bool, Option("List each user's history.")] = False,
    **options: Unpack[opt.LogOptions],
) -> results.InspectResult:
    """Say how a log was read: columns, times, ties, repeats and rows left out."""
    config = resolve(given_settings(**options), benchmark_of(data))
    return cast(results.InspectResult, inspect_log(data, config.data, sequences))


def mine(data: Data, **options: Unpack[opt.StageOptions]) -> results.MineResult:
    """Mine patterns from the training split, and pair the sequences with them."""
    with opened("mine", data, options) as session:
        session.build(stage := plan_pair(session.space, session.config))
        session.folder.append(session.record())
    mined = stage.inputs["patterns"].output()
    return cast(
        results.MineResult, mined.summary | stage.output().summary | {"path": str(mined.path)}
    )


def pretrain(data: Data, **options: Unpack[opt.StageOptions]) -> results.PretrainResult:
    """Train the regenerator."""
    from dr4sr.experiment.plan import Planner

    with opened("pretrain", data, options) as session:
        regenerated = Planner(session.space).regenerated(session.config, "dr4sr")
        session.build(stage := regenerated.inputs["generated"].inputs["regenerator"])
        session.folder.append(session.record())
    summary, path = stage.output().summary, str(stage.output().path)
    return {
        "loss": summary["rounds"][-1]["loss"],
        "memory_shares": summary["memory_shares"],
        "path": path,
    }


def regenerate(
    data: Data,
    variant: Annotated[str, Option("Such as dr4sr or taught.")] = "dr4sr",
    **options: Unpack[opt.StageOptions],
) -> results.RegenerateResult:
    """Write a variant's training set, which `export` takes without a trained model."""
    from dr4sr.experiment.plan import Planner
    from dr4sr.stages.dataset import plan_dataset

    with opened("regenerate", data, options) as session:
        if for_variant(session.config, variant := variant.lower())[1].personalizer != "off":
            raise UserError(f"The weights of {variant} are learned with a model. Use `train`.")
        stage, kept = (
            Planner(session.space).regenerated(session.config, variant),
            plan_dataset(session.space),
        )
        session.build(stage, kept)
        session.folder.append(
            session.record(regenerated=stage.key, dataset=kept.key, chosen=variant)
        )
        path, served = stage.output().path / REGENERATED, session.folder.serving()
        if served is None or served.regenerated == stage.key:
            path = session.folder.show_regenerated(stage.key)
    summary = stage.output().summary | {"variant": variant, "path": str(path)}
    if "generated" in stage.inputs:
        summary |= stage.inputs["generated"].output().summary
    return cast(results.RegenerateResult, summary)


def train(
    data: Data,
    variant: Annotated[str | None, Option("By default dr4sr, or original for a baseline.")] = None,
    **options: Unpack[opt.TrainOptions],
) -> results.TrainResult:
    """Train and score one model on one variant. Only a folder's first model is served."""
    from dr4sr.experiment.variants import train_variant

    with opened("train", data, options) as session:
        folder, before = session.folder, session.folder.serving()
        record, result = train_variant(session, variant)
        record = folder.append(record)
        if before is None:
            folder.serve(record, record.chosen)
        current, name = folder.served()
    served = current.trained[name] == record.trained[record.chosen]
    facts = {"run": str(folder.path), "record": record.number, "served": served}
    return cast(results.TrainResult, result | facts)


def run(data: Data, **options: Unpack[opt.RunOptions]) -> results.RunResult:
    """Run every stage, compare the variants, serve the chosen one and write the report."""
    from dr4sr.experiment.promotion import serve
    from dr4sr.experiment.variants import run_variants

    with opened("run", data, options) as session:
        (record, result), path = run_variants(session), session.folder.path
        model = for_variant(session.config, record.chosen)[0].model.name
        refit = data not in BENCHMARKS if isinstance(data, str) else True
        refit = refit if session.config.run.refit is None else session.config.run.refit
        sources = {n: own["from"] for n, own in session.config.sources.items() if "from" in own}
        stored = StoredRun(path, model, (record, record.chosen), sources)
        record = serve(stored, refit, session.config.device)
        if rank() == 0:
            report(path)
    if record.regenerated:
        result["regeneration"] = (
            session.folder.store.open(record.regenerated).input("generated").summary
        )
        result["regenerated"] = str(path / REGENERATED)
    facts = {"run": str(path), "record": record.number, "report": str(path / REPORT)}
    facts["refitted"] = record.serves_refitted
    return cast(results.RunResult, result | facts)


def tune(
    data: Data,
    space: Annotated[
        str | Path | Mapping[str, Any] | None,
        Option("A YAML file of settings, each with its values or its range."),
    ] = None,
    trials: Annotated[int, Option("How many trials each variant gets.")] = 10,
    **options: Unpack[opt.RunOptions],
) -> results.TuneResult:
    """Search each variant's settings on validation, write a recipe, and test the best once."""
    from dr4sr.experiment import tuning
    from dr4sr.experiment.variants import compared, run_variants

    if trials < 1:
        raise UserError(f"--trials must be at least 1, not {trials}.")
    with opened("tune", data, options) as session:
        ranges = tuning.read_space(space, session.config)
        found = tuning.search(session, compared(session.config), ranges, trials)
        recipe = tuning.adopt(session, found)
        record, result = run_variants(session)
        record = session.folder.append(record)
    facts = {"tuned": found, "recipe": str(recipe), "record": record.number, "refitted": False}
    return cast(results.TuneResult, result | facts | {"run": str(session.folder.path)})


def evaluate(
    run: opt.Run,
    lists: Annotated[Source, Option("A ranked list for each of the exported test histories.")],
) -> results.EvaluateResult:
    """Score anyone's lists on the run's test targets, against its model and its baselines."""
    from dr4sr.experiment.outside import evaluate_lists

    return cast(results.EvaluateResult, evaluate_lists(StoredRun(run), lists))


def promote(
    run: opt.Run,
    name: Annotated[str, Option("A variant, a model, or MODEL/VARIANT.", positional=True)],
    record: Annotated[int | None, Option("The record's number. By default the latest.")] = None,
    model: opt.OwnModel = None,
    source: opt.OwnSources = None,
    **options: Unpack[opt.DiversityOptions],
) -> results.PromoteResult:
    """Make a trained variant or baseline the model that recommend, serve and export use."""
    from dr4sr.experiment.promotion import find_trained, serve, with_diversity

    folder = RunFolder(run)
    at = find_trained(folder, name, record)
    with folder.claimed():
        if any(value is not None for value in options.values()):
            at = with_diversity(StoredRun(run, model, at), options), at[1]
        served = serve(StoredRun(run, model, at, source))
        report(run)
    return {
        "run": str(folder.path),
        "record": served.number,
        "model": served.model_name,
        "variant": at[1],
    }


def report(run: opt.Run) -> results.ReportResult:
    """Write RUN/report.html, one file that works offline."""
    from dr4sr.reporting.page import write_report

    return {"report": str(write_report(run))}


def export(
    run: opt.Run,
    format: Annotated[str, Option("sequences, csv, parquet, packed, recbole, rectools or onnx.")],
    to: Annotated[str | Path, Option("The folder to create.")],
    variant: opt.ServedVariant = None,
    overwrite: Annotated[bool, Option("Replace an earlier export.")] = False,
    refit: Annotated[bool, Option("Train again with nothing held out.")] = False,
    draws: Annotated[int | None, Option("Epochs to write of sources that draw afresh.")] = None,
    model: opt.OwnModel = None,
    source: opt.OwnSources = None,
) -> results.ExportResult:
    """Write a run's training set and its held-out sets in your own ids, or its model as ONNX."""
    from dr4sr.exporting.command import export_run

    stored = StoredRun(run, model, RunFolder(run).exportable(variant), source)
    facts = export_run(stored, format.lower(), to, variant, overwrite, refit, draws)
    return cast(results.ExportResult, facts)


def similar(
    run: opt.Run,
    item: Annotated[str | int, Option("An item's id.", positional=True)],
    k: opt.ListLength = 10,
    variant: opt.ServedVariant = None,
    seed: opt.ServedSeed = None,
    **options: Unpack[opt.ModelOptions],
) -> results.SimilarResult:
    """List the items that lie nearest to an item."""
    from dr4sr.recommender.recommender import Recommender

    recommender = Recommender.load(run, variant, seed, **options)
    columns = recommender.similar(item, k).drop(columns="rank").to_dict("list")
    lists: dict[str, Any] = {f"{name}s": values for name, values in columns.items()}
    return cast(results.SimilarResult, lists | {"variant": recommender.variant})


def simulate(data: Data, **options: Unpack[opt.StageOptions]) -> results.SimulateResult:
    """Compare D2RL, C2UCB and a static list on users simulated from a log."""
    from dr4sr.experiment.plan import Planner
    from dr4sr.stages.simulate import plan_simulate

    with opened("simulate", data, options) as session:
        config = for_variant(session.config, "original")[0]
        model = Planner(session.space).variant(session.config, "original")
        if model.name != "train":
            raise UserError(
                f"The simulator needs item embeddings, and {config.model.name} has none."
            )
        session.build(stage := plan_simulate(model, config))
    return {
        "agents": stage.output().summary,
        "seeds": len(config.seed_range),
        "run": str(session.folder.path),
    }


def reproduce(
    table: Annotated[
        str, Option("table3, table4, sweeps, controls or augmentations.", positional=True)
    ],
    *,
    datasets: Annotated[Names, Option("Benchmarks, demo or your own logs, with commas.")] = None,
    models: Annotated[Names, Option("The models, with commas.")] = None,
    variants: Annotated[Names, Option("The variants. dr4sr@k=3 is a sweep's point.")] = None,
    train: Annotated[
        bool, Option("Train the missing cells.", flags=("--train/--no-train",))
    ] = True,
    published: Annotated[bool, Option("Add the published figures to TABLE-paper.")] = False,
    rows: Annotated[str | Path | None, Option("The CSV of cells. By default OUT/rows.csv.")] = None,
    **options: Unpack[opt.JobOptions],
) -> results.ReproduceResult:
    """Measure one of the paper's tables under its preset, or compare the augmentations."""
    from dr4sr.tables.reproduce import reproduce_table

    names = {"datasets": datasets, "models": models, "variants": variants}
    return cast(
        results.ReproduceResult,
        reproduce_table(table.lower(), names, train, published, rows, options),
    )
