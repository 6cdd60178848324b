"""MusePainter's experiments in `mst evaluate`. Scripted and random models prove only the wiring."""

import json
from dataclasses import replace

import pytest
import torch
from PIL import Image
from random_listeners import save_clip
from safetensors.torch import load_file
from scripted_edits import script, write_clips
from scripted_painting import script_painting
from support import seeded

from mst_core import Audio, read_audio, write_audio
from mst_core.backbones.codec.backbone import CodecBackbone
from mst_core.backbones.starter.backbone import Starter
from mst_core.evaluate import output, paintings, restyles
from mst_core.evaluate.picture_scores import LabelScorer
from mst_core.evaluate.run import evaluate
from mst_core.evaluate.settings import EvaluateSettings
from mst_core.weights import save_weights


@pytest.fixture
def clips(tmp_path):
    return write_clips(tmp_path / "clips")


@pytest.fixture
def calls(monkeypatch, clips):
    script_painting(monkeypatch, clips)
    return script(monkeypatch)


@pytest.fixture
def run(calls, clips, monkeypatch, tmp_path):
    """One experiment's results, with each table's rows by their first cell."""
    monkeypatch.setattr(output, "_section", lambda *_: [])

    def run(name, backbone=None, **settings):
        asked = EvaluateSettings([name], **settings)
        results = evaluate(clips, tmp_path / "out", asked, backbone=backbone).results
        assert results["failures"] == []
        found = results["experiments"][name]
        return found | {
            table: {next(iter(row.values())): row for row in rows}
            for table, rows in found["tables"].items()
        }

    return run


def means(row, *names):
    return pytest.approx([row[name]["mean"] for name in names], abs=1e-4)


def save_lora(path, axis, weight, red=0):
    tensors = {"red": torch.tensor(red)}
    save_weights(tensors, path, kind="image-lora", version=1, axis=axis, weight=str(weight))


def test_a_description_is_held_against_its_caption_its_sound_and_other_songs(run):
    # "jazz music" against "jazz music played well", of which another song's shares one word.
    found = run("descriptions")
    names = "clap_text", "minilm_text", "clap_audio"
    assert means(found["scores"]["description"], *names) == [2 / 8**0.5] * 2 + [1 / 2**0.5]
    assert means(found["leads"]["description"], *names) == [1 / 8**0.5] * 2 + [1 / 2**0.5]
    assert means(found["scores"]["the dataset's caption"], *names) == [1, 1, 0.5]
    assert found["clips"]["test 1"]["description"] == "metal music"
    assert found["models"]["clap_audio"] == "laion/clap-htsat-fused"
    assert found["scores"]["description"]["clip_text"]["value"] is None
    assert found["summary"][0].startswith("clip text: undefined (no CLIP model was given")
    assert "leads" not in run("descriptions", pairs=1)


def test_music_is_made_from_the_description_alone_and_held_against_its_clip(run, calls):
    found = run("regeneration", quick=True)
    texts = {f"{g} music{end}" for g in ("jazz", "metal", "folk") for end in ("", " played well")}
    asked = [style.text for _, style, _ in calls]
    assert set(asked) <= texts
    assert sum(text.endswith("well") for text in asked) == len(asked) // 2 == 3
    assert {(style.picture, edit.method) for _, style, edit in calls} == {(None, "flowedit")}
    like = asked.count("jazz music") / 3 / 2**0.5  # every result sounds half like jazz
    assert like > 0
    assert means(found["scores"]["description"], "clap_likeness", "over_shuffled") == [like, 0]
    assert means(found["scores"]["unrelated music"], "clap_likeness") == [0]
    assert "option cnn14" in found["scores"]["description"]["kl"]["note"]
    assert "cannot compose" in found["summary"][0]


def test_a_model_that_can_compose_starts_from_noise(run, calls, monkeypatch):
    class Composer(CodecBackbone):
        recipe = Starter.recipe

        def __init__(self):
            pass

    def restyle(audio, style, edit, **_):
        edits.append((edit.method, edit.strength, edit.melody))
        return scripted(audio, style, replace(edit, strength=0.5))

    edits, scripted = [], restyles.restyle
    monkeypatch.setattr(restyles, "restyle", restyle)
    assert "from noise" in run("regeneration", (Composer(), "own"), quick=True)["summary"][0]
    assert edits == [("sdedit", 1, 0)] * 6


def test_longer_drafts_trade_grounding_for_richness(run):
    # Only the genre is nearer to its own caption; every other phrase ties, for a half.
    rows = run("lengths")["scores"]
    for draft, true, rich in (("20", 1, 1 / 4), ("50", 3 / 4, 1 / 2), ("70", 5 / 8, 1)):
        both = 2 * true * rich / (true + rich)
        assert means(rows[draft], "grounding", "richness", "harmonic_mean") == [true, rich, both]
    assert means(rows["merged"], "grounding", "richness") == [2 / 3, 3 / 4]


def test_a_clip_without_music_is_left_out_and_said_to_be(run, clips):
    sound = read_audio(clips / "0.flac")
    write_audio(Audio(0 * sound.waveform, sound.sample_rate), clips / "0.flac")
    for name, row in (("lengths", "20"), ("pictures", "the dataset's picture")):
        found = run(name)
        assert (found["scores"][row]["clips"], "1 of the 3 clips" in found["not_run"]) == (2, True)


def test_with_no_image_model_only_the_datasets_pictures_are_scored(run):
    found = run("pictures")
    (row,) = found["scores"].values()
    assert means(row, "weighted_similarity", "over_shuffled") == [40, 30]  # reds of 0, 40 and 80
    assert (row["balance"]["mean"], row["balance"]["size"]) == (pytest.approx(2 / 3, abs=0.01), 3)
    labels = found["labels"]["test 2"]
    assert (labels["emotion"], labels["genre"]) == ("tender", "folk")
    assert "--image-model" in found["not_run"]["painted pictures"]


def test_the_sweep_averages_repeats_finds_the_peak_and_paints_nothing_twice(
    run, monkeypatch, tmp_path
):
    def generate_pictures(_, prompt, loras, seed=0, **__):
        painted.extend([(prompt, seed)] * bool(prompt))
        red = 20 + sum(int(load_file(path)["red"]) for path in loras)
        return [Image.new("RGB", (8, 8), (red, 0, 0))]

    painted = []
    monkeypatch.setattr(paintings, "generate_pictures", generate_pictures)
    monkeypatch.setattr(paintings, "load_pipeline", lambda *_: None)
    for number, (weight, red) in enumerate([(0.9, -4), (0.3, 5), (0.1, 2), (0.3, 9)]):
        save_lora(tmp_path / f"loras/{number}/emotion-lora.safetensors", "emotion", weight, red)
    given = {"image_model": "some/model", "loras": [tmp_path / "loras"], "size": 8}
    found = run("rewards", **given)
    rows = found["tables"]["scores"][1:]
    assert [(row["weight"], row["runs"]) for row in rows] == [("0.1", 1), ("0.3", 2), ("0.9", 1)]
    assert [row["gain"]["mean"] for row in rows] == pytest.approx([2, 7, -4], abs=1e-4)
    assert (found["best_weights"], found["summary"][0]) == (
        {"emotion": 0.3},
        "On 3 validation clip(s).",
    )
    assert (len(painted), len(set(painted))) == (15, 3)  # a clip has one prompt and one seed
    assert run("rewards", **given) == found
    assert len(painted) == 15

    found = run("pictures", **given)
    assert means(found["differences"]["from the brief, emotion LoRA"], "weighted_similarity") == [7]
    assert list(found["not_run"]) == ["the content LoRA", "the creativity LoRA"]
    assert {"jazz music", "a jazz landscape"} <= {prompt for prompt, _ in painted[15:]}


def test_a_trained_lora_changes_what_a_real_pipeline_paints_and_clip_scores(
    mst, calls, clips, monkeypatch, tmp_path
):
    pytest.importorskip("diffusers", reason="needs the paint extra")
    from tiny_image import save_tiny_pipeline

    from mst_core.training.rewards import lora

    monkeypatch.setattr(paintings, "LabelScorer", LabelScorer)
    model = save_tiny_pipeline(tmp_path / "model", "v_prediction")
    unet = paintings.load_pipeline(model, "cpu").unet
    with lora.new_lora(unet, 2, 0) as weights:
        lora.save_lora(unet, tmp_path / "blank.safetensors", axis="content", weight="0.1")
        for weight in weights:
            weight.data.normal_(generator=seeded())
        lora.save_lora(unet, tmp_path / "moved.safetensors", axis="content", weight="0.5")
    save_lora(tmp_path / "alien.safetensors", "content", 0.7)
    command = ["evaluate", clips, "-o", "out", "--experiments", "rewards", "--pairs", 1, "--json"]
    command += ["--image-model", model, "--sampler-steps", 1, "--clip", save_clip(tmp_path / "eye")]
    assert "not a LoRA for this image model" in mst(*command, "--lora", "alien.safetensors")[2]
    assert not (tmp_path / "out").exists()
    status, printed, error = mst(*command, "--lora=blank.safetensors", "--lora=moved.safetensors")
    assert status == 0, error
    found = json.loads(printed)["experiments"]["rewards"]
    _, blank, moved = found["tables"]["scores"]
    assert (blank["gain"]["mean"], moved["gain"]["mean"] != 0) == (0, True)
    assert found["models"]["weighted_similarity"].startswith("eye (")
    assert str(tmp_path) not in printed
    assert len(list((tmp_path / "out" / "plots").glob("rewards-*.png"))) == 3


def test_a_servers_address_stays_out_of_the_results(calls, clips, tmp_path):
    asked = EvaluateSettings(["descriptions"], pairs=1, llm="mine", llm_server="http://127.0.0.1:1")
    assert "127.0.0.1" not in json.dumps(evaluate(clips, tmp_path / "out", asked).results)


def test_mistakes_are_refused_before_any_work(mst, calls, clips, tmp_path):
    (tmp_path / "empty").mkdir()
    save_lora(tmp_path / "odd.safetensors", "emotion", "nan")
    save_weights({"x": torch.ones(1)}, tmp_path / "other.safetensors", kind="painter", version=1)
    for options, message in (
        ("--experiments rewards", "No image model was given"),
        ("--experiments rewards --image-model a/b", "No LoRAs were given"),
        ("--lora empty", "add --image-model"),
        ("--image-model a/b --lora empty", "holds no reward LoRA"),
        ("--image-model a/b --lora odd.safetensors", "is damaged"),
        ("--image-model a/b --lora other.safetensors", "is not a reward LoRA"),
        ("--experiments descriptions --clip empty", "neither a CLIP model's folder"),
        ("--experiments lengths --llm empty", "could not be loaded"),
        ("--sampler-steps 0", "sampler_steps must be between"),
    ):
        status, _, error = mst("evaluate", clips, "-o", "out", *options.split())
        assert (status, message in error) == (1, True), error
    assert (calls, (tmp_path / "out").exists()) == ([], False)
