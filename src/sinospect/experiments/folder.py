"""A run folder: what it holds, and how new results take the place of old ones."""

import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import DictConfig, OmegaConf

from sinospect import __version__
from sinospect.errors import InputError
from sinospect.experiments.build import plain
from sinospect.experiments.upgrade import same_settings, upgraded, upgraded_override
from sinospect.io.results import exchange, hidden_in, to_json, write_whole

CONFIG, RECORD, CHECKPOINTS, LOGS = "config.yaml", "run.json", "checkpoints", "logs"
MODEL, REPORT, METRICS = "model.safetensors", "report.html", "metrics.json"
DESCRIBING, TRAINED, SCORED = (RECORD, CONFIG), (LOGS, CHECKPOINTS, MODEL), (REPORT, METRICS)
"""The files of each step, in the order of their arrival. The last one marks a whole result."""

_MARKS = {"simulate": "data/dataset.json", "train": MODEL, "evaluate": METRICS, "run": METRICS}
_LIBRARIES = ("torch", "lightning", "hydra-core", "numpy", "numba", "scipy")


def recipe(cfg: DictConfig) -> dict[str, Any]:
    """Return the settings that decide the trained weights."""
    settings = plain(cfg)
    settings["training"].pop("workers")
    data = settings["data"]
    for key in ("sizes", "test_family", "projector", *["defects"] * ("training_defects" in data)):
        data.pop(key, None)
    chosen = {key: settings[key] for key in ("seed", "data", "model", "training")}
    chosen |= {key: settings[key] for key in ("network", "loss") if settings.get(key)}
    return chosen | {"devices": settings["trainer"]["devices"]}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def record(self) -> dict[str, Any]:
        """What run.json says of the run that the folder holds, if any."""
        path = self / RECORD
        if not path.is_file():
            return {}
        with suppress(ValueError, TypeError, KeyError):
            record = json.loads(path.read_bytes())
            if isinstance(record["overrides"], list) and all(map(str.strip, record["overrides"])):
                return record
        raise InputError(
            f"{path}: it is damaged, or not from sinospect; restore it, or choose another "
            "output_dir (model_file=FILE evaluates a model from anywhere)"
        )

    def trained_with(self, cfg: DictConfig) -> bool:
        return same_settings(self.record.get("recipe"), recipe(cfg))

    def as_begun(self, cfg: DictConfig, overrides: Sequence[str]) -> DictConfig | None:
        """Return the config of a training that an earlier version began here with `overrides`.

        The defaults may have changed since, and the same command must still carry on with it.
        """
        record = self.record
        if "recipe" not in record or not record.get("inherited", "id" not in record):
            return None
        then, now = (
            {upgraded_override(each).lstrip("+") for each in line}
            for line in (record["overrides"], overrides)
        )
        if then != now:
            return None
        settings, stored = plain(cfg), upgraded(record["recipe"])
        stored["training"]["workers"] = settings["training"]["workers"]
        stored["data"] = settings["data"] | stored["data"]
        return DictConfig(settings | {key: stored[key] for key in ("data", "model", "training")})

    def holds_result_of(self, cfg: DictConfig) -> bool:
        """Say whether the config's step has been done here, with the same settings."""
        mark = self / _MARKS[cfg.step]
        with suppress(Exception):  # what is missing or cannot be read is no result
            # config.yaml stays that of the training, whatever is evaluated later.
            settings = json.loads(mark.read_bytes()).get("config") if mark.name == METRICS else None
            settings = settings or OmegaConf.to_container(OmegaConf.load(self / CONFIG))
            return mark.exists() and same_settings(settings, plain(cfg))
        return False

    def describe(self, cfg: DictConfig, overrides: Sequence[str], **more: Any) -> None:
        """Save the resolved config, the seed and the versions."""
        versions = {"sinospect": __version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in _LIBRARIES}
        record = {"seed": cfg.seed, "versions": versions, "overrides": overrides, **more}
        write_whole(self / RECORD, to_json(record))
        write_whole(self / CONFIG, OmegaConf.to_yaml(cfg, resolve=True))

    def refuse_existing(self, names: Sequence[str], reason: str = "it exists already") -> None:
        """Refuse to replace the results `names`, or a config.yaml that no run wrote."""
        for name in (*reversed(names), *[CONFIG] * (not self.record)):
            if (self / name).exists():
                raise InputError(
                    f"{self / name}: {reason}; add --overwrite, or choose another output_dir"
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuse a folder that another run is at work in. A lock ends with its process."""
        lock = FileLock(self / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"{self.path}: another run is at work in this folder; "
                "wait for it to end, or choose another output_dir"
            ) from None
        try:
            yield
        finally:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()

    @contextmanager
    def scratch(self) -> Iterator["RunFolder"]:
        """Lend a hidden folder within this one."""
        with hidden_in(self.path) as path:
            yield RunFolder(path)

    def take(self, source: "RunFolder", names: Sequence[str]) -> None:
        """Replace the entries `names` with those of `source`: all, or after an error none."""
        exchange(self.path, source.path, names)
