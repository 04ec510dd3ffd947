"""Reading the configs and the overrides that earlier versions stored."""

import inspect
import re
from contextlib import suppress
from typing import Any

from hydra.utils import get_object

from sinospect.ranges import as_tuples

MOVED = {
    "detection.arcs.OutlineAnalysis": "detection.analysis.arcs.OutlineAnalysis",
    "detection.edges.EdgeFit": "detection.separation.edges.EdgeFit",
    "detection.mask_vote.MaskVote": "detection.separation.masks.MaskBackprojection",
    "detection.patches.PatchAnalysis": "detection.analysis.patches.PatchAnalysis",
    "detection.vote.PathVote": "detection.separation.paths.PathBackprojection",
    "experiments.distortion.DistortionStudy": "experiments.studies.dot_plates.DistortionStudy",
    "experiments.mist.MistStudy": "experiments.studies.organs.MistStudy",
    "experiments.mrf.MrfStudy": "experiments.studies.cuboid.MrfStudy",
    "experiments.porosity.PorosityStudy": "experiments.studies.porous_volumes.PorosityStudy",
}
"""Each `_target_` of 0.1 and 0.2 that has moved within sinospect, and where it is now."""
_OF_NO_EFFECT = ("output_dir", "overwrite", "step")


def upgraded(settings: Any) -> Any:
    """Return plain settings with today's targets and keys."""
    if not isinstance(settings, dict):
        return settings
    current = {key: upgraded(value) for key, value in settings.items()}
    if "referee" in current and "architecture" in current:
        current["refinement"] = current.pop("referee")
    if "_target_" in current:
        current["_target_"] = _with_current_targets(str(current["_target_"]))
    return current


def upgraded_override(override: str) -> str:
    """Return an override with today's targets and keys."""
    if re.match(r"[+~]*model\b", override):
        override = re.sub(r"(?<=[.{,])referee(?=[.=:]|$)", "refinement", override)
    return _with_current_targets(override)


def _with_current_targets(text: str) -> str:
    return re.sub(r"(?<=\bsinospect\.)[\w.]+", lambda name: MOVED.get(name[0], name[0]), text)


def same_settings(stored: Any, given: dict[str, Any]) -> bool:
    """Say whether two sets of plain settings give the same result, whichever version wrote them."""
    stored, given = upgraded(stored), upgraded(given)
    if isinstance(stored, dict) and "network" not in stored and stored.get("detector") == {}:
        # Up to 0.2, `auto` and `sinogram` were one choice.
        given |= {} if "_target_" in given["detector"] else {"detector": {}}
    # Looking up a default imports its class, so that comes second.
    return any(_essence(stored, look) == _essence(given, look) for look in (False, True))


def _essence(settings: Any, without_defaults: bool) -> Any:
    """Drop what changes no result. A setting that is off may be newer than the folder."""
    if not isinstance(settings, dict):
        return as_tuples(settings)
    defaults = _defaults(str(settings.get("_target_"))) if without_defaults else {}
    kept = {key: _essence(value, without_defaults) for key, value in settings.items()}
    return {
        key: value
        for key, value in kept.items()
        if not (value is None or value is False or value == {} or key in _OF_NO_EFFECT)
        and not (key in defaults and value == defaults[key])
    }


def _defaults(target: str) -> dict[str, Any]:
    """A stored config causes no import but of sinospect's own classes."""
    with suppress(ImportError, TypeError, ValueError):
        if target.startswith("sinospect."):
            parameters = inspect.signature(get_object(target)).parameters
            return {name: parameter.default for name, parameter in parameters.items()}
    return {}
