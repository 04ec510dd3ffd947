"""The checks of those settings that belong to no class, before any work is done."""

import shutil
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from sinospect.errors import InputError
from sinospect.ranges import SEEDS, check_value

_VALUES = {
    "seed": (int, SEEDS),
    "overwrite": (bool, None),
    "sizes.backgrounds": (int, (1, 10**6)),
    **{f"sizes.{name}": (int, (0, 10**6)) for name in ("train", "val", "test", "clean")},
    "evaluation.min_score": (float, (0.0, 1.0)),
    "evaluation.true_evidence": (bool, None),
    "trainer.gradient_clip_val": (float | None, (0.0, 1e9)),
}
"""The type of each, and its least and greatest value."""
_STAGES = ("network", "loss", "separation", "analysis")
_GROUPS = ("study", "sizes", "training", "evaluation", "evaluation.other_stages", *_STAGES)


def check_settings(cfg: DictConfig) -> None:
    for key in _GROUPS:
        if not isinstance(group := OmegaConf.select(cfg, key) or DictConfig({}), DictConfig):
            raise InputError(f"{key} is a group of settings; set one of them, as in {key}.NAME=...")
        if key in _STAGES and group and "_target_" not in group:
            raise InputError(
                f"{key}.{next(iter(group))!s} is a setting of no class; "
                f"choose one with {key}=NAME or {key}._target_=module.Class"
            )
    for key, (kind, span) in _VALUES.items():
        check_value(key, OmegaConf.select(cfg, key), kind, span)
    if isinstance(devices := cfg.trainer.get("devices"), int):
        check_value("trainer.devices", devices, int, (-1, 64))
    tests = cfg.study is None and cfg.step in ("run", "evaluate")
    if tests and cfg.sizes.test == 0 and "sizes" in cfg.data:
        raise InputError("there are no test sinograms; set sizes.test above 0")


def check_room(cfg: DictConfig, folder: Path) -> None:
    """Refuse to simulate a set that cannot fit on the disk."""
    needed = 4 * _sinogram_values(cfg) * (cfg.sizes.train + cfg.sizes.val + cfg.sizes.test)
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder}: the set needs {needed / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free; "
            "lower the sizes, or make room"
        )


def _sinogram_values(cfg: DictConfig) -> int:
    """Zero for the user's own data, whose size the config does not know."""
    data = cfg.data
    if not str(data.get("_target_")).startswith("sinospect."):
        return 0
    return (data.get("views") or 0) * (data.get("size", 0) ** 2 or data.get("columns", 512))
