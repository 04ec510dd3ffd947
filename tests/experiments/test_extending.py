"""Users' own classes, starting with every example of docs/extending.md."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import scenes
import torch

import sinospect
from sinospect import InputError, Model

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```(\w+)\n(?:# (\S+)\n)?(.*?)```", PAGE, re.DOTALL)
TINY = ("data.views=32", "sizes={val:1,test:1,clean:0,backgrounds:1}", "training.steps=2")
MORE = """
import torch
from torch import nn
from sinospect import Model

class Loose(nn.Module):
    def __init__(self, **settings):
        super().__init__()
        self.first = nn.Conv2d(settings["in_channels"], 4, 1)
        self.norm, self.activation = nn.BatchNorm2d(4), settings["activation"]
        self.last = nn.Conv2d(4, settings["out_channels"], 1)
        self.again = self.last
        assert settings["steps"] == -1

    def forward(self, x):
        x = self.activation(self.norm(self.first(x)))
        return self.again(x.view(len(x), -1).view(x.shape))

class Shrinking(nn.Conv2d):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels, 3)

class Tagged(Model):
    def __init__(self, tag, **parts):
        super().__init__(**parts)
        self.tag = tag

def nothing(evidence):
    return []
"""


@pytest.fixture
def own(cli, monkeypatch):
    """The page's files, and a scan, in the working folder."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    for _, name, text in [*BLOCKS, ("", "my_more.py", MORE)]:
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
    np.save("scan.npy", scenes.scan(np.arange(0, 180, 0.5), discs=[(40, 20, 12, -1)]))
    yield
    forget()


def forget():
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def test_the_commands_of_the_page_run(cli, own):
    for line in "".join(text for kind, _, text in BLOCKS if kind == "sh").splitlines():
        finished = cli(*shlex.split(line)[1:])
        assert finished.status == 0, (line, finished.err)
    trained, holes = (json.loads(Path(f, "metrics.json").read_text()) for f in ("mine", "holes"))
    assert trained["trained_for"]["loss"] == {"_target_": "my_network.DiceAndPaths"}
    assert (holes["correct"], holes["false_calls_per_clean_scan"]) == (1, 0)

    forget()
    line = ("detect", "scan.npy", "--angles", "0:180", "--model", "mine/model.safetensors")
    assert cli(*line, "-o", "no").refused("--network my_network.Dilated")
    assert cli("evaluate", "model_file=mine/model.safetensors").refused("--network")
    assert "my_network" not in sys.modules
    assert cli(*line, "--network", "my_network.DiceAndPaths", "-o", "no").refused("Dilated")
    assert cli(*line, "--network", "nowhere.Dilated", "-o", "no").refused("cannot be imported")


def test_the_python_of_the_page_runs(own):
    sys.path.append(str(Path.cwd()))
    (script,) = [text for kind, name, text in BLOCKS if kind == "python" and not name]
    exec(script, names := {})
    assert names["scored"].metrics["sinograms"] == 2
    assert names["scored"].model.network.module.layers[0].out_channels == 4
    assert len(repr(names["scored"]) + repr(names["scored"].model)) < 300
    (hole,) = names["by_detector"].defects
    assert (hole.x_px, hole.y_px, hole.radius_px) == pytest.approx((40, 20, 12), abs=0.5)


def test_a_subclass_with_a_loose_constructor_reloads_as_itself(own):
    network = {
        "_target_": "my_more.Loose",
        "steps": -1,
        "activation": {"_target_": "torch.nn.GELU"},
    }
    model = ("model._target_=my_more.Tagged", "+model.tag=mine")
    separation = {"_target_": "my_more.nothing", "_partial_": True}
    done = sinospect.run(*TINY, *model, network=network, separation=separation, output_dir="a")
    assert (done.model.tag, done.metrics["defect_recall"]) == ("mine", 0)
    trained = torch.load("a/checkpoints/latest.ckpt")["state_dict"]
    assert all(torch.equal(trained[f"model.{k}"], w) for k, w in done.model.state_dict().items())
    with pytest.raises(InputError, match=r"my_more\.Tagged"):
        Model.load("a/model.safetensors", "my_more.Loose")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("network._target_=my_more.Shrinking", "keep the views and the columns"),
        ("network._target_=my_more.Missing", "cannot be imported"),
        ("network._target_=my_network.Dilated network.depth=3", "depth"),
        ("network._target_=my_network.Dilated network.width._target_=os.getpid", "plain settings"),
        ("network.width=3", "no class"),
        ("loss._target_=torch.nn.L1Loss loss.reduction=none", "one number"),
        ("separation=vote separation.flor=1", "separation.flor is not a setting"),
    ],
)
def test_a_class_that_does_not_fit_gets_one_line(cli, own, setting, cause):
    quiet = "+trainer.enable_progress_bar=false"
    assert cli("run", *TINY, quiet, *setting.split(), "output_dir=a").refused(cause)
    assert not Path("a").exists()
