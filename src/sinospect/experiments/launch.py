"""From the command line to Hydra, and from Hydra to the jobs."""

import os
import sys
from argparse import ArgumentError
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from sinospect.errors import SOME_FAILED, InputError
from sinospect.experiments.arguments import config_folders, hydra_arguments, repeatable
from sinospect.experiments.folder import RunFolder
from sinospect.experiments.sweep import begin_sweep, note_job, peers, summarise_sweep
from sinospect.io.results import made_if_used

CONFIGS = "sinospect.configs"


def launch(step: str, arguments: Sequence[str]) -> int:
    """Do a step of the experiment that Hydra's `arguments` describe. Return the exit status."""
    Destination.folder = Destination.sweep = None
    with ExitStack() as Destination.held:
        try:
            with one_line_errors(), _as_command_line(*hydra_arguments(step, arguments)):
                hydra.main(f"pkg://{CONFIGS}", "config", version_base="1.3")(job)()
        except (InputError, OSError):
            raise
        except Exception as error:
            cause = " ".join(str(error).split())
            if Destination.folder is None:  # Hydra did not get as far as a config
                raise InputError(f"{cause}; check the overrides") from None
            if not (Destination.sweep and summarise_sweep(Destination.sweep)):
                raise
            # The launcher has lost a job, as when Slurm ends one, and the others still count.
            print(f"error: {Destination.sweep}: {cause}", file=sys.stderr)
            return SOME_FAILED
        return SOME_FAILED if Destination.sweep and summarise_sweep(Destination.sweep) else 0


@contextmanager
def _as_command_line(overrides: list[str], flags: list[str]) -> Iterator[None]:
    """Hydra reads `sys.argv`, and by default ends the process on any error."""
    parser = get_args_parser()
    parser.exit_on_error = False
    try:
        known, unknown = parser.parse_known_args(flags)
    except ArgumentError as error:
        raise InputError(f"{error}; check it") from None
    if stray := [*unknown, *known.overrides]:
        raise InputError(f"{stray[0]} is no option; settings are written as in output_dir=DIR")
    os.environ["HYDRA_FULL_ERROR"] = "1"
    before, sys.argv = sys.argv, ["sinospect", *overrides, *flags]
    try:
        yield
    finally:
        sys.argv = before


def find_own_code(overrides: Sequence[str]) -> None:
    """Let a `_target_` name a module in the working folder, or beside the user's configs."""
    folders = [str(Path.cwd()), *config_folders(overrides)]
    sys.path += [folder for folder in folders if folder not in sys.path]


def job(cfg: DictConfig) -> None:
    from sinospect.experiments.steps import perform

    runtime = HydraConfig.get()
    folder = RunFolder(Path(runtime.runtime.output_dir))
    given: Any = OmegaConf.to_container(runtime.overrides)  # as typed, with any ${...}
    overrides = repeatable(given["task"])
    overrides += [each for each in given["hydra"] if config_folders([each])]
    find_own_code(overrides)
    if runtime.mode != RunMode.MULTIRUN:
        with _past_hydra():
            return perform(cfg, folder, overrides)

    note_job(folder.path, overrides, "it did not finish")
    try:
        with one_line_errors():
            if cfg.overwrite or not folder.holds_result_of(cfg):
                perform(cfg, folder, overrides, peers(folder.path, only_fresh=cfg.overwrite))
    except Exception as error:  # whatever it is, it must not cost the other jobs
        cause = str(error) if isinstance(error, InputError | OSError) else repr(error)
        print(f"error: {folder.path}: {cause}", file=sys.stderr)
        return note_job(folder.path, overrides, cause)
    return note_job(folder.path, overrides, None)


class Destination(Callback):
    """Hydra tells only a callback where the results go, and then makes that folder unasked."""

    folder: ClassVar[Path | None] = None
    sweep: ClassVar[Path | None] = None
    held: ClassVar[ExitStack] = ExitStack()

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        with _past_hydra():
            self._make(Path(config.hydra.run.dir))

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        with _past_hydra():
            Destination.sweep = folder = Path(config.hydra.sweep.dir)
            self._make(folder)
            self.held.callback(_remove_if_alone, folder / "multirun.yaml")
            self.held.enter_context(RunFolder(folder).locked())
            begin_sweep(folder)

    def _make(self, folder: Path) -> None:
        Destination.folder = folder
        self.held.enter_context(made_if_used(folder))


def _remove_if_alone(path: Path) -> None:
    if list(path.parent.glob("*")) == [path]:
        path.unlink()


class _Refusal(BaseException):
    """Carries an error past Hydra, which adds lines of its own to any Exception, or ignores it."""


@contextmanager
def _past_hydra() -> Iterator[None]:
    try:
        with one_line_errors():
            yield
    except (InputError, OSError) as error:
        raise _Refusal(error) from None


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn what Hydra and OmegaConf raise into an InputError."""
    try:
        yield
    except _Refusal as refusal:
        raise refusal.args[0] from None
    except MemoryError:
        raise InputError("these settings need more memory than there is; lower the sizes") from None
    except MissingMandatoryValue as error:
        raise InputError(f"this experiment needs a value; add {error.full_key}=...") from None
    except (HydraException, OmegaConfBaseException) as error:
        text = str(error).split("Config search path")[0].split("See https")[0]
        raise InputError(" ".join(text.split())) from None
