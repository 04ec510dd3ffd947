"""One job: a step of an experiment, or all of them, in a run folder.

A step writes out of sight, and replaces earlier results only once its own are whole. Each imports
what it needs when it runs, as torch and Lightning take seconds to load.
"""

import shlex
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from tqdm import tqdm

from sinospect.errors import InputError
from sinospect.experiments.build import build
from sinospect.experiments.folder import (
    CHECKPOINTS,
    DESCRIBING,
    LOGS,
    METRICS,
    MODEL,
    REPORT,
    SCORED,
    TRAINED,
    RunFolder,
    recipe,
)
from sinospect.experiments.limits import check_room, check_settings
from sinospect.io.results import to_json, write_whole

_REPLACEMENT = ".replacement"
"""Where `--overwrite` trains. It outlasts an interruption, so that the training can carry on."""


def perform(
    cfg: DictConfig, folder: RunFolder, overrides: Sequence[str], peers: Sequence[RunFolder] = ()
) -> None:
    """Do `cfg.step`: "simulate", "train" or "evaluate". "run" does the last two.

    `peers` are other jobs of a sweep, which may have trained the same model already.
    """
    check_settings(cfg)
    with folder.locked():
        if cfg.study is not None:
            _study(cfg, folder, overrides)
        elif cfg.step == "simulate":
            _simulate(cfg, folder, overrides)
        else:
            _train_and_evaluate(cfg, folder, overrides, peers)


def _study(cfg: DictConfig, folder: RunFolder, overrides: Sequence[str]) -> None:
    """Run an experiment that trains no network. A study is `study(seed)`, giving a StudyResult."""
    from sinospect.report.study import StudyResult, markdown_table, study_report

    if cfg.step not in ("run", "evaluate"):
        raise InputError(f"{cfg.name} has no {cfg.step} step; use `sinospect run`")
    study = build(cfg, "study")
    if not cfg.overwrite:
        folder.refuse_existing(SCORED)
    with _scores(cfg, folder, overrides) as new:
        result: StudyResult = study(cfg.seed)
        config = OmegaConf.to_yaml(cfg, resolve=True)
        write_whole(new / REPORT, study_report(cfg.name, result, config))
        write_whole(new / METRICS, to_json(result.metrics))
    for title, rows in result.tables.items():
        print(f"{title}\n\n{markdown_table(rows)}")
    print(f"See {folder / REPORT}")


def _simulate(cfg: DictConfig, folder: RunFolder, overrides: Sequence[str]) -> None:
    from sinospect.datasets.saved import DESCRIPTION, save_dataset
    from sinospect.simulation.sample import SPLITS

    data, dataset = folder / "data", build(cfg, "data")
    names = [f"data/{name}" for name in (*SPLITS, DESCRIPTION)]
    if cfg.data.get("root"):
        root = Path(cfg.data.root).resolve()
        within = any(root.is_relative_to((folder / name).resolve()) for name in names)
        if within or root in (data.resolve(), folder.path.resolve()):
            raise InputError(
                f"{data}: the new set would replace its source; choose another output_dir"
            )
    if not cfg.overwrite:
        folder.refuse_existing(names)
    check_room(cfg, folder.path)
    splits = {s: tqdm(dataset.samples(s), s, delay=1, leave=False, disable=None) for s in SPLITS}
    with folder.scratch() as new:
        save_dataset(new / "data", splits)
        new.describe(cfg, overrides)
        described = any((folder / name).exists() for name in (*TRAINED, METRICS))
        folder.take(new, names if described else [*DESCRIBING, *names])
    print(f"Saved the set in {data}; use it with data=saved data.root={shlex.quote(str(data))}")


def _train_and_evaluate(
    cfg: DictConfig, folder: RunFolder, overrides: Sequence[str], peers: Sequence[RunFolder]
) -> None:
    from sinospect.experiments.detectors import check_detector, needs_model
    from sinospect.experiments.tracking import tracking

    trains = cfg.step != "evaluate" and needs_model(cfg) and not cfg.model_file
    evaluates = cfg.step != "train"
    if not (trains or evaluates):
        raise InputError("with this detector or a model_file, there is nothing to train")
    begun = folder.as_begun(cfg, overrides) if trains and not cfg.overwrite else None
    cfg = begun or cfg
    if not cfg.overwrite:
        if trains and not folder.trained_with(cfg):
            folder.refuse_existing((*TRAINED, *SCORED), "it comes from other settings")
        folder.refuse_existing(SCORED if evaluates else [MODEL])
    dataset = build(cfg, "data")
    if evaluates:
        check_detector(cfg)
        dataset.samples("test")  # a saved set checks its labels here, before any training

    work = RunFolder(folder / _REPLACEMENT) if trains and cfg.overwrite else folder
    # A training that carries on keeps its name, and with it its W&B run.
    run_id = (trains and work.trained_with(cfg) and work.record.get("id")) or uuid.uuid4().hex[:12]
    with tracking(cfg, folder, run_id) as tracker:
        if trains:
            with _training_in(work, cfg, overrides, id=run_id, inherited=bool(begun)):
                if not ((work / MODEL).exists() or _copy_model(cfg, peers, work)):
                    from sinospect.experiments.train import train

                    train(cfg, dataset, work, tracker.loggers)
        if evaluates:
            from sinospect.experiments.evaluate import evaluate
            from sinospect.report.run import headline

            with _scores(cfg, work, overrides) as new:
                metrics, plots = evaluate(cfg, dataset, work, new)
        if work != folder:
            folder.take(work, (*DESCRIBING, *TRAINED, *SCORED))
            shutil.rmtree(work.path)
        if trains:
            print(f"Saved {folder / MODEL}")
        if evaluates:
            tracker.results(metrics, plots)
            print(f"{headline(metrics)}See {folder / REPORT}")


@contextmanager
def _scores(cfg: DictConfig, folder: RunFolder, overrides: Sequence[str]) -> Iterator[RunFolder]:
    """Lend a folder for the report and the metrics, and move them in once they are whole."""
    with folder.scratch() as new:
        new.describe(cfg, overrides)
        yield new
        # The description of a training outlasts the evaluations of its model.
        trained = any((folder / name).exists() for name in (CHECKPOINTS, MODEL))
        folder.take(new, SCORED if trained else (*DESCRIBING, *SCORED))


@contextmanager
def _training_in(
    work: RunFolder, cfg: DictConfig, overrides: Sequence[str], **more: Any
) -> Iterator[None]:
    """Describe a training. One that ends before its first checkpoint leaves nothing behind."""
    hidden = work.path.name == _REPLACEMENT
    if hidden and work.path.exists() and not work.trained_with(cfg):
        shutil.rmtree(work.path)
    work.path.mkdir(exist_ok=True)
    before = {name: (work / name).read_bytes() for name in DESCRIBING if (work / name).exists()}
    try:
        work.describe(cfg, overrides, recipe=recipe(cfg), **more)
        yield
    except BaseException:
        if not ((work / MODEL).exists() or any((work / CHECKPOINTS).glob("*.ckpt"))):
            for path in [work.path] if hidden else [work / LOGS, work / CHECKPOINTS]:
                shutil.rmtree(path, ignore_errors=True)
            for name in () if hidden else DESCRIBING:
                if name in before:
                    write_whole(work / name, before[name])
                else:
                    (work / name).unlink(missing_ok=True)
        raise


def _copy_model(cfg: DictConfig, peers: Sequence[RunFolder], work: RunFolder) -> bool:
    """Take the model from a job that has trained the very same one, if there is such a job."""
    for peer in peers:
        with suppress(InputError):  # a damaged peer is that job's own failure
            if (peer / MODEL).exists() and peer.trained_with(cfg):
                if (peer / LOGS).exists():
                    shutil.copytree(peer / LOGS, work / LOGS, dirs_exist_ok=True)
                write_whole(work / MODEL, (peer / MODEL).read_bytes())
                return True
    return False
