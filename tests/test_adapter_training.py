"""Training an adapter: that it learns, leaves the backbone alone, resumes, and shares out."""

import copy
import importlib.util
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from support import tones
from tiny_maa3 import write_tiny_maa3
from tiny_pairs import by_colour, hooks_on, write_pairs
from torch.testing import assert_close

from mst_core import (
    EditSettings,
    MSTError,
    Style,
    load_maa3,
    load_starter,
    read_picture,
    restyle,
    with_adapter,
)
from mst_core.backbones.adapter.conditioning import style_conditioning
from mst_core.backbones.starter.latent import TRAIT_SIZES, by_trait
from mst_core.backbones.starter.palette import TRAITS
from mst_core.features import vision
from mst_core.training import loop
from mst_core.training.adapter import trainer
from mst_core.training.adapter.objectives import objective_for
from mst_core.training.adapter.settings import TrainSettings
from mst_core.training.adapter.trainer import ADAPTER, train_adapter
from mst_core.training.trainer import Batches

# Six examples make batches of five and one, which two processes cannot share evenly.
SETTINGS = TrainSettings(encoder="vit", epochs=4, learning_rate=0.003, batch=5, tokens=2)
OPTIONS = "--encoder vit --epochs 4 --learning-rate 0.003 --batch 5 --tokens 2 --device cpu"


@pytest.fixture(scope="module", autouse=True)
def _quick_encoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vision, "_by_vit", by_colour)
        yield


@pytest.fixture
def no_plot(monkeypatch):
    monkeypatch.setattr(trainer, "plot_losses", lambda *_: None)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"))


@pytest.fixture(scope="module")
def objective():
    return objective_for(load_starter())


@pytest.fixture(scope="module")
def whole(objective, pairs, tmp_path_factory):
    return train_adapter(objective, pairs, tmp_path_factory.mktemp("whole"), SETTINGS)


@pytest.fixture
def cached(whole, tmp_path):
    shutil.copytree(whole.folder / "cache", tmp_path / "run" / "cache")
    return tmp_path / "run"


def test_the_defaults_are_the_papers():
    settings = TrainSettings()
    assert (settings.epochs, settings.learning_rate, settings.batch) == (20, 1e-5, 16)
    assert settings.encoder == "clip+vit"


def test_the_starter_learns_what_each_colour_sounds_like(objective, pairs, cached, no_plot):
    starter = load_starter()
    before = copy.deepcopy(starter.director.state_dict())
    train_adapter(objective, pairs, cached, replace(SETTINGS, epochs=25))
    taught, leads = with_adapter(starter, cached / ADAPTER), []
    for name in ("red3.png", "blue3.png"):
        picture = style_conditioning(
            taught, Style(picture=read_picture(pairs / name, "vit"))
        ).picture
        with picture.attached():
            logits = starter.director(torch.zeros(1, sum(TRAIT_SIZES)), starter.tokens(""))
        leads.append(TRAITS["lead"][by_trait(logits)["lead"].argmax()])
    assert leads == ["distorted guitar", "harp"]
    assert_close(objective._director.state_dict(), before, rtol=0, atol=0)


def test_the_loss_falls_on_make_an_audio_3_and_no_weight_of_it_changes(pairs, tmp_path, no_plot):
    model = load_maa3(write_tiny_maa3(tmp_path / "weights"))
    before = copy.deepcopy(model.networks.state_dict())
    settings = replace(SETTINGS, epochs=10, learning_rate=0.02)
    first, *_, last = (
        train_adapter(objective_for(model), pairs, tmp_path, settings)
        .history["validation"]
        .values()
    )
    assert last < 0.98 * first
    assert_close(model.networks.state_dict(), before, rtol=0, atol=0)
    assert all(weight.grad is None for weight in model.networks.parameters())
    assert hooks_on(model.networks) == 0
    taught, settings = with_adapter(model, tmp_path / ADAPTER), EditSettings(steps=2, melody=0)
    red, blue = (
        restyle(
            tones([60]),
            Style(picture=read_picture(pairs / name, "vit")),
            settings,
            source="harp",
            backbone=taught,
        )
        for name in ("red0.png", "blue0.png")
    )
    assert not torch.equal(red.audio.waveform, blue.audio.waveform)


def test_a_run_leaves_its_adapter_checkpoint_and_plot(whole):
    names = {path.name for path in whole.folder.iterdir()}
    assert names >= {ADAPTER, "best.safetensors", "checkpoint.pt", "loss.png"}
    assert list(whole.history["validation"]) == [0, 2, 4, 6, 8]
    assert "with no adapter" in str(whole)


def test_a_killed_run_resumes_to_the_same_weights(
    objective, pairs, whole, cached, monkeypatch, no_plot
):
    def kill(done, total):
        if done == 3:
            shutil.copy(cached / "checkpoint.pt", cached / "at 3")
        if done == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", -1)
    monkeypatch.setattr(objective, "prepare", None)  # the cache holds everything
    with pytest.raises(KeyboardInterrupt):
        train_adapter(objective, pairs, cached, SETTINGS, on_step=kill)
    shutil.move(cached / "at 3", cached / "checkpoint.pt")  # a killed run saves nothing more
    steps = []
    resumed = train_adapter(
        objective, pairs, cached, SETTINGS, on_step=lambda n, _: steps.append(n)
    )
    assert steps == [3, 4, 5, 6, 7]
    assert resumed.history == whole.history
    assert_close(load_file(cached / ADAPTER), load_file(whole.folder / ADAPTER), rtol=0, atol=0)


def test_fewer_rows_at_once_give_the_same_losses(objective, pairs, whole, cached, no_plot):
    history = train_adapter(objective, pairs, cached, replace(SETTINGS, rows=2)).history
    assert history["validation"] == pytest.approx(whole.history["validation"], rel=1e-3)


def test_an_epoch_shows_each_example_once_and_the_next_has_another_order():
    batches = Batches(range(10), 4, seed=0)
    epochs = [[n for step in steps for n in batches.at(step)] for steps in ((0, 1, 2), (3, 4, 5))]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(10))
    assert epochs[0] != epochs[1]
    assert [n for step in range(5) for n in batches.full_at(step)] == epochs[0] + epochs[1]


def test_words_and_pictures_are_dropped_at_their_rates(pairs, tmp_path):
    triplets = trainer.plan_training(pairs, tmp_path)
    draws = [
        d for step in range(500) for d in trainer.with_dropout(triplets, step, TrainSettings())
    ]
    kept = torch.tensor([draw[1:3] for draw in draws]).float().mean(dim=0)
    assert kept.tolist() == pytest.approx([0.5, 0.95], abs=0.03)


@pytest.mark.skipif(not importlib.util.find_spec("accelerate"), reason="needs Accelerate")
def test_two_launched_processes_train_as_one_and_share_a_table(pairs, whole, cached, tmp_path):
    rows = [f"{pairs / 'red.flac'},{name}.wav,jazz,0" for name in "abc"]
    lines = ["audio,output,style,strength", "gone.wav,gone out.wav,jazz,0", *rows]
    (tmp_path / "jobs.csv").write_text("\n".join(lines))
    (tmp_path / "both.py").write_text(
        "import os, sys, contextlib\nfrom mst_core.cli.main import main\n"
        "with open(os.environ['RANK'], 'w') as out, contextlib.redirect_stdout(out):\n"
        "    print(main(sys.argv[1:]), main(['batch', 'jobs.csv']))\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = f"--multi_gpu --num_processes 2 --main_process_port {port} both.py train adapter"
    command = [sys.executable, "-m", "accelerate.commands.launch", *launch.split()]
    subprocess.run([*command, pairs, "-o", cached, *OPTIONS.split()], cwd=tmp_path, check=True)
    shared, alone = (load_file(folder / ADAPTER) for folder in (cached, whole.folder))
    # By norm, as Adam magnifies rounding in the few weights whose gradient is nearly 0.
    assert max((shared[name] - x).norm() / x.norm() for name, x in alone.items()) < 1e-3
    said = [(tmp_path / rank).read_text() for rank in "01"]
    assert [[f"{name}.wav:" in text for name in "abc"] for text in said] == [[0, 1, 0], [1, 0, 1]]
    assert [text.split()[-2:] for text in said] == [["0", "1"], ["0", "0"]]


def test_mistakes_are_named(mst, pairs, whole, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / ADAPTER).write_text("precious")
    for arguments, message in (
        (("nowhere", "-o", "out"), "holds no dataset.json"),
        ((pairs, "-o", "out", "--batch", 0), "batch must be between"),
        ((pairs, "-o", "out", "--encoder", "dino"), "encoder must be one of"),
        ((pairs, "-o", "theirs"), "would be replaced"),
        ((pairs, "-o", whole.folder, "--encoder", "vit"), "another learning_rate"),
    ):
        status, _, error = mst("train", "adapter", *arguments)
        assert (status, message in error) == (1, True), error


@pytest.mark.parametrize("room", [50, 5_000, 200_000])  # the record, the plot or the weights fail
def test_a_full_disk_is_a_sentence_and_leaves_no_scratch_file(room, objective, pairs, cached):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(MSTError, match="could not be written, as the disk is full"):
            train_adapter(objective, pairs, cached, replace(SETTINGS, epochs=1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(cached.rglob("*.part"))


def test_a_changed_picture_is_another_dataset(objective, pairs, whole, tmp_path):
    shutil.copytree(pairs, tmp_path / "pairs")
    shutil.copy(pairs / "blue0.png", tmp_path / "pairs" / "red0.png")
    with pytest.raises(MSTError, match="another dataset"):
        train_adapter(objective, tmp_path / "pairs", whole.folder, SETTINGS)
