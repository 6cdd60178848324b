"""The weighted similarity, the balance and the captions' scores: known answers, then real models."""

import json
import math

import pytest
import torch
from comfy_server import node
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from random_listeners import save_clip
from support import DEMO_PICTURE, quick, seeded

from mst_core import Audio, Score, write_audio
from mst_core.evaluate.paintings import grounding
from mst_core.evaluate.picture_scores import score_pictures
from mst_core.metrics import captioning
from mst_core.metrics.captioning import likeness_scores, tag_divergence
from mst_core.metrics.clap_scores import paired_scores
from mst_core.metrics.clips import ScoredClip
from mst_core.metrics.imsm import ClipEmbedder
from mst_core.metrics.reference import Embedder
from mst_core.metrics.weighted import WEIGHTS, balance, weighted_similarity
from mst_core.painting.labels import known_labels, propose_labels
from mst_core.painting.request import Feel, Music
from mst_core.painting.rewards.ranking import rank_pictures

STORM = DEMO_PICTURE.with_stem("mst_demo_storm")
SUNNY = {"emotion": "cheerful", "usage": "a travel vlog", "genre": "folk", "feature": "uplifting"}
GRIM = {"emotion": "ominous", "usage": "a horror film", "genre": "metal", "feature": "dark"}


def four(*values):
    return {name: Score(name, value) for name, value in zip(WEIGHTS, values, strict=True)}


@pytest.mark.parametrize(
    ("emotion", "feature", "genre", "usage", "published"),
    [
        (20.77, 13.91, 18.08, 12.09, 17.42),
        (14.23, 12.77, 15.43, 9.34, 12.87),
        (17.99, 12.95, 21.56, 10.66, 16.07),
    ],
)
def test_the_weighted_similarity_is_table_8s(emotion, feature, genre, usage, published):
    found = weighted_similarity(four(emotion, usage, genre, feature))
    assert found.value == pytest.approx(published, abs=0.01)


def test_balance_has_its_known_answers_and_is_never_made_up():
    assert balance(four(7, 7, 7, 7), noise=7).value == pytest.approx(1 / 2)
    level = {name: Score(name, 7, shuffled=7) for name in WEIGHTS}
    assert balance(level, noise=7).value == pytest.approx(1 / 3)
    assert balance(four(90, 90, 90, 0), noise=0).value == pytest.approx(0.5**0.25)
    assert balance(four(-100, 100, 100, 100), noise=100).value == pytest.approx(0, abs=1e-9)
    for lacking in (balance(four(1, None, 4, 4), 0), weighted_similarity(four(1, None, 4, 4))):
        assert (lacking.value, lacking.note) == (None, "it needs a label for usage")


@quick
@given(st.lists(st.floats(-100, 100), min_size=4, max_size=4), st.floats(-100, 100))
def test_balance_ignores_order_and_evening_out_raises_it(values, noise):
    own, mean = balance(four(*values), noise).value, sum(values) / 4
    assert 0 <= own <= 1
    assert balance(four(*values[::-1]), noise).value == pytest.approx(own)
    assert balance(four(*((value + mean) / 2 for value in values)), noise).value >= own - 1e-12
    assert min(values) - 1e-9 <= weighted_similarity(four(*values)).value <= max(values) + 1e-9


@quick
@given(st.integers(0, 2**32), st.lists(st.integers(0, 3), min_size=2, max_size=8))
def test_a_captions_baseline_is_the_mean_over_every_other_songs(seed, songs):
    said, aims = torch.randn(2, len(songs), 5, generator=seeded(seed))
    for row, score in enumerate(paired_scores("x", "", said, aims, songs)):
        wrong = [float(said[n] @ aims[row]) for n, song in enumerate(songs) if song != songs[row]]
        assert score.value == pytest.approx(float(said[row] @ aims[row]), abs=1e-5)
        assert score.shuffled == (
            pytest.approx(sum(wrong) / len(wrong), abs=1e-5) if wrong else None
        )


def test_kl_runs_from_the_original_to_what_was_made(monkeypatch):
    even, skewed = torch.tensor([[[0.5, 0.5]], [[0.9, 0.1]]]).log()
    assert tag_divergence(even, even + 3) == pytest.approx(0, abs=1e-7)
    monkeypatch.setattr(captioning, "clap_embedding", lambda _: torch.ones(1))
    original, made, short = (ScoredClip(Audio(torch.ones(1, n), 8000)) for n in (1, 2, 3))
    rows = {original: even, made: skewed, short: even[:0]}
    tagger = {"cnn14": Embedder("tags", rows.get, lambda logits: logits)}
    whole, cut = likeness_scores([original] * 2, [made, short], "ab", tagger)
    assert whole["kl"].value == pytest.approx(math.log(5 / 3))
    assert cut["kl"].note == "a clip is too short"


def test_grounding_counts_wins_and_half_of_the_ties():
    own, first, second, neither = torch.eye(4)
    phrases, others = torch.stack([own, first, neither]), torch.stack([first, second])
    assert grounding(phrases, own, others) == pytest.approx((1 + 0.25 + 0.5) / 3)


def test_labels_follow_the_feeling_and_the_genre():
    def labels(valence, energy, genre):
        return list(propose_labels(Music("", Feel(valence, energy, 0.5), (), genre)).values())

    assert labels(0.1, 0.9, "metal") == ["furious", "a battle scene", "metal", "aggressive"]
    assert labels(0.6, 0.1, None) == ["calm", "meditation", "", "soothing"]
    assert [labels(0.55, 0.45, g)[1] for g in ("jazz", "cinematic")] == [
        "a late-night cafe",
        "a fantasy adventure",
    ]
    assert len(known_labels()["emotion"]) == 12


def test_a_sunny_picture_suits_sunny_labels_and_a_storm_grim_ones():
    sunny, grim = (
        [
            one["weighted_similarity"]
            for one in score_pictures([DEMO_PICTURE, STORM], **labels).per_picture
        ]
        for labels in (SUNNY, GRIM)
    )
    assert sunny[0].value > max(sunny[1].value, grim[0].value, sunny[0].shuffled)
    assert grim[1].value > max(sunny[1].value, grim[0].value, grim[1].shuffled)
    assert "SigLIP" in sunny[0].model
    (ranked,) = rank_pictures(STORM, "ominous").scores
    assert score_pictures(STORM, **GRIM).scores["emotion"].value == pytest.approx(
        100 * ranked, abs=0.5
    )


def test_balance_tells_a_picture_from_noise_and_from_one_that_does_not_suit():
    static = torch.randint(256, (224, 224, 3), generator=seeded(0), dtype=torch.uint8)
    found = score_pictures([STORM, DEMO_PICTURE, Image.fromarray(static.numpy())], **SUNNY)
    storm, sunny, noise = (one["balance"].value for one in found.per_picture)
    assert noise < 0.01
    assert sunny > 0.1 > storm


def test_with_clip_a_similarity_is_100_cosines_and_a_long_label_is_cut(tmp_path):
    from transformers import AutoTokenizer, CLIPModel

    folder, picture = save_clip(tmp_path / "eye"), Image.new("RGB", (64, 64), "red")
    found = score_pictures(picture, **SUNNY | {"usage": "la " * 200}, clip=folder).scores
    mean, spread = torch.tensor([[0.48145, 0.45783, 0.40821], [0.26863, 0.26130, 0.27578]])
    red = ((torch.tensor([1.0, 0, 0]) - mean) / spread)[None, :, None, None].expand(1, 3, 64, 64)
    words = AutoTokenizer.from_pretrained(folder)(["folk music"], return_tensors="pt")
    both = CLIPModel.from_pretrained(folder)(**words, pixel_values=red)
    cosine = (both.text_embeds @ both.image_embeds.T).item()
    assert found["genre"].value == pytest.approx(100 * cosine, abs=0.01)
    assert {score.model for score in found.values()} == {ClipEmbedder(folder).model}


def test_the_command_keeps_given_labels_proposes_the_rest_and_admits_a_gap(mst):
    command = "score-pictures", STORM, DEMO_PICTURE, "--usage", "a <b>shipwreck", "--caption"
    found = json.loads(mst(*command, "furious, aggressive, fast metal", "--json")[1])
    assert found["proposed"] == ["emotion", "genre", "feature"]
    assert (found["labels"]["usage"], found["labels"]["genre"]) == ("a <b>shipwreck", "metal")
    each = [row["weighted_similarity"] for row in found["per_picture"]]
    assert found["weighted_similarity"] == pytest.approx(sum(each) / 2)
    assert found["models"].keys() == found["sizes"].keys() >= {*WEIGHTS, "balance"}
    printed = mst(*command, "", "--emotion", "sad", "--feature", "dark")[1]
    assert "weighted similarity: undefined (it needs a label for genre)" in printed
    assert 'usage "a <b>shipwreck" (given)' in printed


def test_mistakes_get_one_sentence(mst, tmp_path):
    write_audio(Audio(torch.zeros(1, 44_100), 22_050), tmp_path / "hush.flac")
    for arguments, message in (
        ((STORM,), "There is nothing to score against"),
        (("gone.png", "--emotion", "sad"), "gone.png does not exist"),
        (("hush.flac", "--emotion", "sad"), "hush.flac is not a picture"),
        ((STORM, "--audio", "hush.flac"), "hush.flac holds silence, so there is nothing to label"),
        ((STORM, "--emotion", "sad", "--clip", "."), "neither a CLIP model's folder"),
    ):
        status, printed, error = mst("score-pictures", *arguments)
        assert (status, printed, message in error) == (1, "", True), error


def test_the_node_gives_what_python_does(server):
    def graph(**words):
        inputs = dict.fromkeys([*WEIGHTS, "caption"], "") | words
        return {
            "image": node("LoadImage", image=STORM.name),
            "score": node("MST_ScorePictures", images=["image", 0], **inputs),
        }

    (report,) = server.run(graph(**GRIM))["score"]["text"]
    expected = score_pictures(Image.open(STORM), **GRIM).scores["weighted_similarity"].value
    assert float(report.splitlines()[1].split()[2]) == pytest.approx(expected, abs=0.1)
    assert server.error(graph()).startswith("There is nothing to score against")
