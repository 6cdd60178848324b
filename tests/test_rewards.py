"""Reward models, and ranking by them. The encoders are real, but see few pixels, to save time."""

import hashlib
import json
import math
import shutil
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import known_preferences as known
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from known_preferences import PHOTOS, needs_photos
from PIL import Image
from random_listeners import save_clip
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support import quick

from mst_core import MSTError
from mst_core.features import vision
from mst_core.features.clip import load_clip
from mst_core.painting.rewards.network import Layout, RewardModel
from mst_core.painting.rewards.ranking import rank_pictures
from mst_core.painting.rewards.storage import load_rewards
from mst_core.training.rewards import features, preferences
from mst_core.training.rewards.folds import fold
from mst_core.training.rewards.preferences import ranking_loss, train_rewards
from mst_core.training.rewards.settings import RewardSettings
from mst_core.training.rewards.tables import Picture, Preference, read_preferences

BLACK, WHITE = (Image.new("RGB", (40, 30), colour) for colour in ("#181818", "#e0e0e0"))


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Emotion follows the rule; content has the same pairs, in an order drawn by chance."""
    if not PHOTOS.is_dir():
        pytest.skip("needs Debian's mate-backgrounds")
    folder = tmp_path_factory.mktemp("rewards")
    pairs = known.by_the_rule(known.crops(folder / "crops", 3, 32), 800)
    table = known.write_preferences(folder / "p.csv", emotion=pairs, content=known.shuffled(pairs))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preferences, "LEAST_STEPS", 150)
        trained = train_rewards(table, folder / "made", RewardSettings("vit", side=32, folds=2))
    return SimpleNamespace(folder=folder / "made", table=table, pairs=pairs, **trained)


@pytest.fixture
def greys(tmp_path, monkeypatch):
    """A table of twelve texts, each with two pictures of its own, that trains in a moment."""
    monkeypatch.setattr(preferences, "LEAST_STEPS", 5)
    for level in range(24):
        Image.new("RGB", (9, 7), (10 * level,) * 3).save(tmp_path / f"{level}.png")
    pairs = [(f"song {i}", tmp_path / f"{i + 12}.png", tmp_path / f"{i}.png") for i in range(12)]
    return known.write_preferences(tmp_path / "p.csv", creativity=pairs)


def test_the_loss_is_equation_13():
    loss = ranking_loss(torch.tensor([0.0, 3, -200]), torch.tensor([0.0, 1, 0]))
    assert loss.tolist() == pytest.approx([math.log(2), math.log(1 + math.exp(-2)), 200])


def test_a_rule_is_learned_and_shuffled_labels_are_not(taught):
    assert taught.emotion.held_out.pairs > 300
    assert taught.emotion.held_out.accuracy > 0.8
    assert taught.content.held_out.accuracy == pytest.approx(0.5, abs=0.08)
    assert "may be chance" in str(taught.content)
    assert "may be chance" not in str(taught.emotion)


def test_the_text_decides_which_picture_wins(taught):
    dark, bright = (
        rank_pictures([WHITE, BLACK], f"a {word} picture", taught.emotion.path)
        for word in ("dark", "bright")
    )
    assert (dark.order, bright.order) == ([1, 0], [0, 1])
    assert f"right on {taught.emotion.held_out.accuracy:.0%}" in str(dark)
    both = rank_pictures([WHITE, BLACK], "a dark picture", taught.folder)
    assert both.parts["emotion"] == dark.scores
    assert both.scores[0] == pytest.approx(dark.scores[0] + both.parts["content"][0])


def test_gradients_reach_the_pixels_and_point_the_way_of_the_rule(taught):
    model = load_rewards(taught.emotion.path)["emotion"]
    picture = vision.pixels(Image.open(taught.pairs[0][1])).permute(2, 0, 1)
    light = torch.zeros(2, 1, 1, 1, requires_grad=True)
    model.score(["a bright picture", "a dark picture"], picture + light).sum().backward()
    assert light.grad[0] > 0 > light.grad[1]


@quick
@given(st.lists(st.tuples(*[st.integers(0, 25)] * 3), min_size=1, max_size=40), st.integers(2, 5))
def test_no_held_out_picture_is_trained_on(numbers, count):
    pairs = [
        Preference(f"text {text}", Picture(str(a), Path()), Picture(str(a + 1 + b), Path()))
        for text, a, b in numbers
    ]
    folds = fold(pairs, count, seed=0)
    start = 0 if "texts" in folds.unseen else 1
    for part in folds.parts:
        training, held_out = ({one for i in side for one in pairs[i][start:]} for side in part)
        assert not training & held_out
    tested = [index for _, held_out in folds.parts for index in held_out]
    assert len(tested) == len(set(tested))
    assert start or len(tested) == len(pairs)


def test_the_command_holds_out_texts_and_sees_each_picture_once(mst, greys, tmp_path, monkeypatch):
    command = (
        "train",
        "reward",
        greys,
        "-o",
        "made",
        "--side",
        32,
        "--folds",
        2,
        "--encoder",
        "vit",
    )
    status, said, _ = mst(*command)
    assert status == 0
    assert "12 held-out pairs (new texts and pictures)" in said
    first = load_file(tmp_path / "made" / "creativity.safetensors")
    next((tmp_path / "made" / "cache").iterdir()).write_text("damaged")
    looked = []
    monkeypatch.setattr(
        features, "see", lambda some, *a: looked.extend(some) or vision.see(some, *a)
    )
    assert mst(*command)[0] == 0
    assert len(looked) == 1
    again = load_file(tmp_path / "made" / "creativity.safetensors")
    torch.testing.assert_close(again, first, atol=1e-2, rtol=1e-2)


def test_a_reward_learns_through_clip_by_default(greys, tmp_path):
    (trained,) = train_rewards(greys, tmp_path, RewardSettings(side=64, folds=2)).values()
    with safe_open(trained.path, "pt") as file:
        assert (
            file.metadata()["picture_model"] == file.metadata()["text_model"] == vision.CLIP_MODEL
        )
    assert rank_pictures([BLACK, WHITE], "word " * 200, trained.path).order == [1, 0]
    untrained = rank_pictures(WHITE, "snow")
    cosine = vision.picture_encoders()["clip"].embed(WHITE) @ vision.read_texts(["snow"], "clip")[0]
    assert untrained.scores == pytest.approx([float(cosine)], abs=1e-3)


def test_a_model_of_the_first_release_looks_through_the_clip_that_it_names(tmp_path, monkeypatch):
    tiny, asked = load_clip(save_clip(tmp_path / "eye")), []
    monkeypatch.setattr(vision, "load_clip", lambda name: asked.append(name) or tiny)
    model = RewardModel(layout := Layout("emotion", "clip", 64, 32, 8)).eval()
    laion = "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"
    metadata = {"kind": "picture-reward", "version": "1", "record": "null"}
    metadata |= {
        "layout": json.dumps(layout._asdict()),
        "picture_model": laion,
        "text_model": laion,
    }
    save_file(model.state_dict(), tmp_path / "emotion.safetensors", metadata)
    scores = rank_pictures(WHITE, "snow", tmp_path).scores
    assert set(asked) == {laion}
    expected = model.score(["snow"], [vision.pixels(WHITE).permute(2, 0, 1)])
    assert scores == pytest.approx(expected.tolist(), abs=1e-5)


def test_features_of_the_first_release_serve_their_own_encoder_alone(greys, tmp_path, monkeypatch):
    pairs = read_preferences(greys)["creativity"][:1]
    models = "google/vit-base-patch16-224", "sentence-transformers/all-MiniLM-L6-v2"
    for picture in pairs[0][1:]:
        key = hashlib.sha256(repr((models, 32, picture.digest)).encode()).hexdigest()[:32]
        kept = {"features": torch.ones(3), "meaning": torch.ones(2)}
        save_file(
            kept, tmp_path / f"{key}.safetensors", {"kind": "picture-features", "version": "1"}
        )
    monkeypatch.setattr(features, "see", lambda *_: (torch.zeros(2, 3), torch.zeros(2, 2)))
    monkeypatch.setattr(features, "read_texts", lambda *_: torch.zeros(1, 2))
    for encoder, total in (("vit", 6), ("clip", 0)):
        settings, cpu = RewardSettings(encoder, side=32), torch.device("cpu")
        read = features.PairFeatures(pairs, settings, tmp_path, cpu, lambda *_: None)
        assert read.features.sum() == total


@needs_photos
def test_with_no_model_the_score_is_training_free_and_says_so():
    photos = [PHOTOS / "Storm.jpg", PHOTOS / "YellowFlower.jpg"]
    texts = "a sunny daisy", "a bleak blue dusk"
    assert [rank_pictures(photos, text).order for text in texts] == [[1, 0], [0, 1]]
    sunny, gloomy = (rank_pictures(photos, text, encoder="vit") for text in texts)
    assert (sunny.order, gloomy.order) == ([1, 0], [0, 1])
    assert sunny.parts["subject"][1] > sunny.parts["subject"][0]
    assert gloomy.parts["look"][0] > gloomy.parts["look"][1]
    assert "training-free" in str(sunny)


def test_a_table_reads_the_same_however_it_was_saved(greys, tmp_path):
    (tmp_path / "sub").mkdir()
    shutil.copy(tmp_path / "1.png", tmp_path / "sub" / "copy.png")
    clean = [("=loud, é", tmp_path / "1.png", tmp_path / "2.png")]
    known.write_preferences(greys, emotion=clean)
    typed = "Round 1\r\nOther;Axis;Prompt;Preferred\r\n2.png;Emotion;=loud,  é;sub\\copy.png\r\n"
    (tmp_path / "typed.csv").write_text(f"{typed}1.png;content;same;sub/copy.png\r\n", "utf-16")
    read = read_preferences(greys)
    assert read["emotion"][0].text == "=loud, é"
    assert read_preferences(tmp_path / "typed.csv") == read


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("beauty,a,1.png,2.png", "axis on line 14 .* must be one of emotion"),
        ("creativity,a,1.png,gone.png", "Line 14 .*gone.png does not exist"),
        ("creativity,a,1.png,p.csv", "Line 14 .*p.csv is not a picture"),
        ("creativity,a,,2.png", "names no picture under preferred"),
        ("emotion,a,1.png,2.png", "1 pairs for emotion, but 10"),
    ],
)
def test_a_mistake_in_the_table_is_named(greys, tmp_path, row, message):
    greys.write_bytes(greys.read_bytes() + row.encode())
    with pytest.raises(MSTError, match=message):
        train_rewards(greys, tmp_path / "made")
    assert not (tmp_path / "made").exists()


def test_another_file_is_never_replaced(greys, tmp_path):
    (tmp_path / "creativity.safetensors").write_text("precious")
    with pytest.raises(MSTError, match="would be replaced"):
        train_rewards(greys, tmp_path)


def test_a_file_that_cannot_be_trusted_is_refused(taught, tmp_path):
    with safe_open(taught.emotion.path, "pt") as file:
        metadata, tensors = file.metadata(), load_file(taught.emotion.path)
    assert (metadata["version"], metadata["picture_model"]) == ("1", vision.VIT_MODEL)
    wider = json.dumps(json.loads(metadata["layout"]) | {"text_width": 10**9})
    for change, message in (
        ({"version": "2"}, "upgrade"),
        ({"kind": "cross-adapter"}, "not a reward model"),
        ({"text_model": "other/words"}, "trained through .* other/words"),
        ({"layout": wider}, "damaged"),
        ({"record": "[1]"}, "damaged"),
    ):
        save_file(tensors, tmp_path / "emotion.safetensors", metadata | change)
        with pytest.raises(MSTError, match=message):
            load_rewards(tmp_path)
    for arguments, message in (
        (([], "a"), "From 1 to 1024"),
        ((WHITE, " "), "text is empty"),
        ((WHITE, "a", taught.table.parent), "holds no reward model"),
        ((WHITE, "a", [taught.folder, taught.emotion.path]), "both score emotion"),
    ):
        with pytest.raises(MSTError, match=message):
            rank_pictures(*arguments)


def test_the_node_offers_each_axis_its_models_and_ranks_the_batch(plugin, taught):
    node = plugin("nodes.rewards").RankPictures
    shelf = Path(import_module("folder_paths").models_dir, "mst", "taste")
    shutil.copytree(taught.folder, shelf)
    try:
        options = {one.id: one.options for one in node.define_schema().inputs[2:]}
        assert options["emotion"] == ["none", "taste/emotion.safetensors"]
        assert options["creativity"] == ["none"]
        images = torch.tensor([0.5, 0.9, 0.1])[:, None, None, None].expand(3, 20, 24, 3)
        with torch.inference_mode():
            best, ranked, report = node.execute(
                images, "a dark picture", emotion=options["emotion"][1], content="none"
            ).args
        assert torch.equal(ranked, images[[2, 0, 1]])
        assert torch.equal(best, images[2:])
        assert "1. picture 3" in report
        with pytest.raises(plugin("mst_core").MSTError, match="outside"):
            node.execute(images, "a", emotion="../../emotion.safetensors")
    finally:
        shutil.rmtree(shelf)
