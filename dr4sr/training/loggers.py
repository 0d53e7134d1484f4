"""Lightning's loggers by name. Each training gets its own, under the run's `logs`."""

from pathlib import Path
from typing import Any

from dr4sr.errors import UserError, unknown

# Each is its class in Lightning, the package that it needs, and its arguments.
_LOGGERS = {
    "csv": ("CSVLogger", "csv", {"save_dir": "{folder}", "name": "{name}"}),
    "tensorboard": ("TensorBoardLogger", "tensorboard", {"save_dir": "{folder}", "name": "{name}"}),
    "mlflow": ("MLFlowLogger", "mlflow", {"experiment_name": "dr4sr", "run_name": "{name}"}),
    "wandb": (
        "WandbLogger",
        "wandb",
        {"save_dir": "{folder}", "project": "dr4sr", "name": "{name}"},
    ),
}


def check_logger(logger: str | Any) -> None:
    from importlib.util import find_spec

    if isinstance(logger, str):
        if logger.lower() not in _LOGGERS:
            raise unknown("logger", logger, _LOGGERS)
        if not find_spec(package := _LOGGERS[logger.lower()][1]):
            raise UserError(f"--logger {logger} needs its package: pip install {package}.")


def build_logger(logger: str, folder: Path, name: str) -> Any:
    from pytorch_lightning import loggers

    kind, _, arguments = _LOGGERS[logger.lower()]
    folder.mkdir(exist_ok=True)
    values = {key: value.format(folder=folder, name=name) for key, value in arguments.items()}
    return getattr(loggers, kind)(**values)
