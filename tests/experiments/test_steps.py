import json
import shutil
import signal
from pathlib import Path

import pytest
import scenes
import torch
from safetensors.numpy import load_file

import sinospect
from sinospect.experiments.folder import RunFolder
from sinospect.training.module import Learner

SMOKE = ("experiment=smoke", "data.views=64")


def weights(folder):
    return {name: w.tobytes() for name, w in load_file(f"{folder}/model.safetensors").items()}


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_a_run_fills_its_folder_and_is_not_overwritten(cli):
    assert cli("run", *SMOKE, "output_dir=a").status == 0
    names = {path.name for path in Path("a").iterdir()}
    assert names >= {"config.yaml", "checkpoints", "model.safetensors", "report.html"}
    assert "torch" in json.loads(Path("a/run.json").read_text())["versions"]
    assert metrics("a")["sinograms"] == 4
    assert "Learning curves" in Path("a/report.html").read_text()

    before = weights("a")
    assert cli("run", *SMOKE, "output_dir=a").refused("--overwrite")
    assert cli("train", *SMOKE, "seed=1", "output_dir=a").refused("other settings")
    assert cli("train", *SMOKE, "seed=1", "output_dir=a", "--overwrite").status == 0
    assert weights("a") != before
    assert not Path("a/metrics.json").exists()


def test_the_steps_one_at_a_time_on_a_saved_set(cli):
    assert cli("simulate", *SMOKE, "output_dir=set").status == 0
    assert (
        cli("train", "experiment=smoke", "data=saved", "data.root=set", "output_dir=a").status == 0
    )
    assert cli("evaluate", "output_dir=a").status == 0
    assert cli("evaluate", *SMOKE, "model_file=a/model.safetensors", "output_dir=b").status == 0
    assert metrics("a")["iou"] == pytest.approx(metrics("b")["iou"])


@pytest.mark.parametrize(
    ("stop", "more"),
    [
        (signal.SIGINT, ()),
        (
            signal.SIGTERM,
            ("training.replay=1", "training.workers=1", "training.keep_best=true", "--overwrite"),
        ),
    ],
)
def test_a_stopped_training_resumes_to_the_same_weights(cli, monkeypatch, request, stop, more):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    settings = (*SMOKE, "training.steps=8", "training.stages=3", *more)
    assert cli("train", *settings, "output_dir=whole").status == 0
    step, seen = Learner.training_step, []

    def stop_once(self, batch):
        seen.append(self.global_step)
        if len(seen) == 5:
            signal.raise_signal(stop)
        return step(self, batch)

    monkeypatch.setattr(Learner, "training_step", stop_once)
    assert cli("train", *settings, "output_dir=broken").status == 130
    assert not Path("broken/model.safetensors").exists()
    assert cli("train", *settings, "output_dir=broken").status == 0
    assert seen == [0, 1, 2, 3, 4, 3, 4, 5, 6, 7]
    assert weights("broken") == weights("whole")
    (log,) = Path("broken/logs").rglob("*.csv")
    assert log.read_bytes() == Path("whole/logs/version_0/metrics.csv").read_bytes()
    assert [row["step"] for row in scenes.read_rows(log)] == ["2", "5", "7"]


def test_a_network_learns_the_paper_task_from_scratch(cli):
    budget = {"steps": 150, "stages": 1, "batch_size": 4, "strip": [32, 128], "learning_rate": 0.01}
    sizes = {"val": 1, "test": 6, "clean": 0, "backgrounds": 8}
    widths = "model.architecture={widths:[24,32],encoder:[1,2],decoder:[1]}"
    done = sinospect.run(widths, "data.views=128", training=budget, sizes=sizes)
    assert done.metrics["iou"] > 0.75
    assert done.metrics["defect_recall"] > 0.8


def test_the_best_stage_can_be_kept(cli, monkeypatch):
    def score(self, batch):
        self.log("val_iou", {2: 0.1, 4: 0.9, 6: 0.5}[self.global_step], batch_size=1)
        heads[self.global_step] = self.model.network.head.weight.detach().half().float()

    heads = {}
    monkeypatch.setattr(Learner, "validation_step", score)
    model = sinospect.train(*SMOKE, "training.stages=3", "training.keep_best=true").model
    kept = [step for step, head in heads.items() if torch.equal(head, model.network.head.weight)]
    assert kept == [4]


@pytest.mark.parametrize("line", [("run",), ("simulate",), ("run", "-m", "seed=0,1")])
def test_a_folder_takes_one_run_at_a_time(cli, line):
    Path("a").mkdir()
    with RunFolder(Path("a")).locked():
        assert cli(*line, *SMOKE, "output_dir=a", "--overwrite").refused("another run")
    assert not any(Path("a").iterdir())


def test_slurm_changes_nothing(cli, monkeypatch):
    assert cli("train", *SMOKE, "output_dir=other").status == 0
    assert cli("train", *SMOKE, "seed=1", "output_dir=plain").status == 0
    shutil.copy("other/checkpoints/latest.ckpt", "hpc_ckpt_1.ckpt")
    for name, value in {"NTASKS": 4, "PROCID": 3, "JOB_ID": 7, "JOB_NAME": "job"}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert cli("train", *SMOKE, "seed=1", "output_dir=job").status == 0
    assert weights("job") == weights("plain")


def test_the_recipe_of_the_packaged_model_trains(cli):
    small = ("training.steps=2", "training.batch_size=1", "sizes={val:1,test:1,clean:0}")
    assert cli("run", "experiment=pretrained", *small, "output_dir=a").status == 0
    assert any(name.startswith("refinement") for name in weights("a"))


def test_the_packaged_model_passes_the_start_of_the_parts_test(cli):
    settings = ("experiment=pretrained", "model_file=packaged", "sizes={test:20,clean:4}")
    assert cli("evaluate", *settings, "output_dir=a").status == 0
    assert metrics("a")["correct"] >= 0.95
    assert metrics("a")["position_px"] <= 0.3
    assert metrics("a")["radius_error"] <= 0.03
    assert metrics("a")["false_calls_per_clean_scan"] == 0
