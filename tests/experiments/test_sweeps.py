import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import scenes
import torch
from hydra import compose, initialize_config_module
from lightning.pytorch.loggers import WandbLogger

from sinospect import configs
from sinospect.datasets.paper import PaperDataset
from sinospect.datasets.parts import PartsDataset
from sinospect.detection.features import Features
from sinospect.experiments.build import build
from sinospect.simulation.parts import PlainParts
from sinospect.training.batches import Batches

SMOKE = ("experiment=smoke", "data.views=64", "sizes.test=2")
CHOICES = [f"{p.parent.name}={p.stem}" for p in sorted(Path(configs.__path__[0]).glob("*/*.yaml"))]


def in_a_process(folder, *arguments, **environment):
    line = [sys.executable, "-m", "sinospect", *arguments]
    done = subprocess.run(
        line, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("choice", CHOICES)
def test_every_config_builds(choice):
    with initialize_config_module("sinospect.configs", version_base="1.3"):
        cfg = compose("config", [choice])
    if "root" in list(cfg.data.keys()):
        cfg.data.root = "somewhere"
    groups = ["study"] if cfg.study else ["data", "model", "training", "detector", "separation"]
    assert all(build(cfg, group) is not None for group in groups)


def test_a_sweep_outlives_a_failure_and_ends_in_one_table(cli):
    sweep = ("separation=vote,edges", "seed=0,1", "model.architecture.outputs=mask", "output_dir=s")
    finished = cli("run", "-m", *SMOKE, *sweep)
    assert finished.status == 3  # this separation needs path lengths
    assert "predicts no path lengths" in Path("s/sweep.md").read_text()
    failed, row = scenes.read_rows("s/sweep.csv")
    ious = [json.loads(Path(f"s/{job}/metrics.json").read_text())["iou"] for job in (2, 3)]
    assert (failed["runs"], row["separation"], row["runs"]) == ("0", "edges", "2")
    assert float(row["iou"]) == pytest.approx(sum(ious) / 2)
    assert float(row["iou_sd"]) == pytest.approx(abs(ious[0] - ious[1]) / 2**0.5, rel=1e-4)
    assert Path("s/sweep.png").read_bytes().startswith(b"\x89PNG")
    assert f"edges & 2 & {sum(ious) / 2:.3f}"[:-1] in Path("s/sweep.tex").read_text()
    assert finished.err.count("Training: 100%") == 2  # each seed's model is trained once

    again = cli("run", *SMOKE, *sweep, "-m")
    assert "Training" not in again.err
    assert scenes.read_rows("s/sweep.csv")[1] == row


@pytest.mark.parametrize(
    "method",
    [
        ("detector=fbp_unet",),
        ("detector=fbp_otsu",),
        ("experiment=paper", "model.architecture.widths=[4,4,4,4]", "training.steps=2"),
    ],
)
def test_baselines_go_through_the_same_evaluation(cli, method):
    small = ("data.views=64", "sizes={val:1,test:2,clean:1,backgrounds:1}")
    assert cli("run", "experiment=smoke", *method, *small, "output_dir=a").status == 0
    metrics = json.loads(Path("a/metrics.json").read_text())
    assert metrics["sinograms"] == 2
    if "experiment=paper" in method:
        assert metrics["from_true_evidence"]["ours"]["correct"] == 1


def test_a_limits_plot_shows_correct_and_the_ideal_observer(cli, monkeypatch):
    figures = []
    monkeypatch.setattr("sinospect.report.plots.to_png", lambda f: figures.append(f) or b"")
    sweep = ("detector=fbp_otsu", "data.test_family.contrast=0.0001,1", "data.views=32", "seed=0")
    sizes = ("sizes.test=1", "data.test_family.defects=[2,2]")
    assert cli("run", "experiment=limit_contrast", *sweep, *sizes, "output_dir=s").status == 0
    correct, recall, *_ = figures[-1].axes
    assert (correct.get_title(), recall.lines[-1].get_label()) == ("correct", "ideal observer")
    assert recall.lines[-1].get_ydata() == pytest.approx([0, 1], abs=0.01)


def test_an_interval_joins_the_seeds_and_the_test_set(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    from reproduction_tables import estimate

    seeds = [{"iou": x, "intervals": {"iou": [x - 0.1, x + 0.1]}} for x in (0.7, 0.8, 0.9)]
    assert estimate(seeds, "iou") == pytest.approx((0.8, (0.01 + 4.303**2 / 300) ** 0.5), abs=1e-4)
    flawless = [{"correct": 1.0, "sinograms": 100}]
    assert estimate(flawless, "correct") == pytest.approx((1, 1 - 0.025**0.01))


def test_each_job_of_a_sweep_is_one_wandb_run(tmp_path):
    homes = dict.fromkeys(("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"), str(tmp_path))
    options = ("logger=wandb", "logger.offline=true", "seed=0,1", "output_dir=s", "-m")
    in_a_process(tmp_path, "run", *SMOKE, *options, WANDB_ERROR_REPORTING="false", **homes)
    runs = sorted(tmp_path.glob("s/*/wandb/offline-run-*"))
    assert [run.parent.parent.name for run in runs] == ["0", "1"]
    for run in runs:
        log = next(run.glob("*.wandb")).read_bytes()
        assert all(key in log for key in (b"learning_rate", b"train_loss", b"val_iou", b"test/iou"))
        assert len(list(run.glob("files/media/images/*.png"))) == 2


def test_a_resumed_training_keeps_its_wandb_run(cli, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    def logger(**options):
        ids.append(options["id"])
        return MagicMock(spec=WandbLogger, save_dir=None)

    ids, line = [], ("train", *SMOKE, "logger=wandb", "output_dir=a")
    monkeypatch.setattr("lightning.pytorch.loggers.WandbLogger", logger)
    with monkeypatch.context() as patch:
        patch.setattr("sinospect.detection.model.Model.to_bytes", stop)
        assert cli(*line).status == 130
    assert (cli(*line).status, cli(*line, "--overwrite").status) == (0, 0)
    assert ids[0] == ids[1] != ids[2]


def test_slurms_launcher_runs_a_sweep_locally(cli):
    launcher = ("hydra/launcher=submitit_local", "detector=sinogram,fbp_otsu", "output_dir=s", "-m")
    assert cli("run", *SMOKE, *launcher).status == 0
    assert [row["runs"] for row in scenes.read_rows("s/sweep.csv")] == ["1", "1"]


def test_a_stopped_sweep_carries_on_with_the_jobs_that_are_left(cli, monkeypatch):
    sweep = ("simulate", *SMOKE, "sizes={train:0,val:0}", "data.seed=0,1", "output_dir=s", "-m")
    samples = PaperDataset.samples

    def stop_the_second(self, split):
        if self.seed == 1:
            raise KeyboardInterrupt
        return samples(self, split)

    with monkeypatch.context() as patch:
        patch.setattr(PaperDataset, "samples", stop_the_second)
        assert cli(*sweep).status == 130
    finished = cli(*sweep)
    assert finished.status == 0
    assert finished.out.count("Saved the set") == 1


def test_two_processes_train_on_different_samples(tmp_path, cli):
    options = ("trainer=ddp", "trainer.accelerator=cpu", "output_dir=two")
    slurm = {"SLURM_NTASKS": "1", "SLURM_PROCID": "0", "SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "a"}
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    in_a_process(tmp_path, "run", *SMOKE, *options, **slurm, **loopback)
    assert cli("train", *SMOKE, "output_dir=one").status == 0
    one, two = (
        torch.load(f"{name}/checkpoints/latest.ckpt")["state_dict"] for name in ("one", "two")
    )
    # With the same samples on both ranks, the mean gradient would be that of one process.
    assert max((one[name] - two[name]).abs().max() for name in one if "weight" in name) > 1e-3

    dataset = PartsDataset(family=PlainParts(), test_family=PlainParts(), sizes={})
    batches = Batches(dataset=dataset, features=Features(), size=1, strip=(16, 512), seed=0)
    assert not torch.equal(batches[0, 0]["strip"], batches[0, 1]["strip"])


def test_reproduce_prints_its_table_and_keeps_finished_runs(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "reproduce"
    line = [sys.executable, script, "--budget", "smoke", "--tasks", "views32", "-o", tmp_path]
    first, again = (subprocess.run(line, capture_output=True, text=True, check=True) for _ in "12")
    recall = json.loads((tmp_path / "views32-ours/metrics.json").read_text())["defect_recall"]
    assert recall > 0.9
    assert f"| {recall:.1%} |" in first.stdout.split("| ours | 2 |")[1].splitlines()[0]
    assert again.stdout == first.stdout
    assert "ours & 2 & " in (tmp_path / "tables.tex").read_text()
    assert "==" in first.stderr
    assert "==" not in again.stderr
