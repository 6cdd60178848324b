"""The painting workflows on the real server, with a checkpoint of random weights."""

from functools import partial

import pytest
import torch
from comfy_server import example, example_graph, needs_browser, node
from known_preferences import write_preferences
from PIL import Image
from support import shape, tones
from test_language import KEY, said, serving
from tiny_image_host import save_tiny_checkpoint
from tiny_painter import WORDS, save_tiny_language_model

from mst_core import Audio, read_audio, write_audio
from mst_core.features.language import KEY_VARIABLE, SERVER_VARIABLE
from mst_core.painting.brief import write_brief
from mst_core.painting.painter import save_painter
from mst_core.training.rewards import preferences
from mst_core.training.rewards.settings import RewardSettings

EXAMPLES = ("cover_art", "a_picture_per_section", "song_to_picture_to_song")
WIDGETS = {
    "subject": "", "caption": "", "seed": 0, "sections": 1, "max_tokens": 77, "llm": "",
    "use_server": False, "painter": "none",
}  # fmt: skip


@pytest.fixture(scope="module")
def painted(server, demo):
    """The song of the examples, with their checkpoint in place."""
    path = server.folder / "models" / "checkpoints" / "sd_xl_base_1.0.safetensors"
    save_tiny_checkpoint(path)
    song = Audio(demo.waveform[:, : 13 * demo.sample_rate // 2], demo.sample_rate)
    write_audio(song, server.folder / "input" / "painted.flac")
    yield song
    path.unlink()


def run_small(server, page, name, **changes):
    graph, ids = example_graph(page, name)
    graph[ids["MST_LoadAudio"]]["inputs"]["audio"] = "painted.flac"
    graph[ids["EmptyLatentImage"]]["inputs"] |= {"width": 64, "height": 64}
    graph[ids["KSampler"]]["inputs"]["steps"] = 1
    graph[ids["MST_VisualBrief"]]["inputs"] |= changes
    if "MST_Player" in ids:
        del graph[ids["MST_Player"]]["inputs"]["style"]  # which would be scored too
    outputs = server.run(graph)
    return {kind: outputs.get(key) for kind, key in ids.items()}


def opened(server, output):
    files = output["images"]
    return [Image.open(server.folder / f["type"] / f["subfolder"] / f["filename"]) for f in files]


def alone(**changes):
    return {"brief": node("MST_VisualBrief", **WIDGETS | changes)}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_says_where_its_checkpoint_is(name):
    (loader,) = [entry for entry in example(name)["nodes"] if "Loader" in entry["type"]]
    assert loader["properties"]["models"][0]["url"].endswith(loader["widgets_values"][0])


@needs_browser
def test_cover_art_saves_the_best_of_four(server, page, painted):
    outputs = run_small(server, page, "cover_art")
    (cover,), ranked = (opened(server, outputs[kind]) for kind in ("SaveImage", "PreviewImage"))
    assert len({picture.tobytes() for picture in ranked}) == 4
    assert cover.tobytes() == ranked[0].tobytes()
    assert "music with" in outputs["MST_VisualBrief"]["text"][0]


@needs_browser
def test_each_section_gets_its_own_scene_and_picture(server, page, painted):
    outputs = run_small(server, page, "a_picture_per_section", sections=2)
    first, second = outputs["MST_VisualBrief"]["text"][0].split("\n\n")
    assert first.split(",")[0] != second.split(",")[0]
    assert "section: 0 to " in first
    # The sampler's seed is the same for both, so only the prompts can make them differ.
    assert len({picture.tobytes() for picture in opened(server, outputs["SaveImage"])}) == 2


@needs_browser
def test_the_round_trip_restyles_the_song_by_its_own_picture(server, page, painted):
    outputs = run_small(server, page, "song_to_picture_to_song")
    assert "picture" in outputs["MST_Restyle"]["text"][0]
    assert shape(read_audio(*server.saved(outputs["SaveAudio"]))) == shape(painted)


def test_the_node_writes_what_python_does(server):
    settings = {"caption": "a sad waltz", "subject": "A red kite", "seed": 2, "max_tokens": 60}
    assert server.run(alone(**settings))["brief"]["text"] == [str(write_brief(**settings))]


def test_silence_and_a_moment_of_sound_get_one_sentence(server):
    for name, audio, held in (
        ("hush.flac", Audio(torch.zeros(1, 44_100), 22_050), "silence"),
        ("blip.flac", tones([60], 0.2), "a sound too short"),
    ):
        write_audio(audio, server.folder / "input" / name)
        graph = alone(audio=["load", 0]) | {"load": node("MST_LoadAudio", audio=name)}
        assert server.error(graph).startswith(f"The recording holds {held}")


def test_a_reward_model_from_the_models_folder_picks_the_picture(server, tmp_path, monkeypatch):
    """It is taught that "dark" asks for the brighter picture, which no other score would say."""
    monkeypatch.setattr(preferences, "LEAST_STEPS", 30)
    for level in range(24):
        Image.new("RGB", (8, 8), (10 * level,) * 3).save(tmp_path / f"{level}.png")
    pairs = [("dark", tmp_path / f"{i + 12}.png", tmp_path / f"{i}.png") for i in range(12)]
    table = write_preferences(tmp_path / "p.csv", content=pairs)
    shelf = server.folder / "models" / "mst" / "contrary"
    preferences.train_rewards(table, shelf, RewardSettings("vit", side=32, folds=2))

    def best(content):
        size = {"width": 32, "height": 32, "batch_size": 1}
        chosen = {"emotion": "none", "content": content, "creativity": "none", "encoder": "vit"}
        outputs = server.run({
            "black": node("EmptyImage", color=0x101010, **size),
            "white": node("EmptyImage", color=0xE0E0E0, **size),
            "both": node("ImageBatch", image1=["black", 0], image2=["white", 0]),
            "rank": node("MST_RankPictures", images=["both", 0], text="dark", **chosen),
            "show": node("PreviewImage", images=["rank", 0]),
        })  # fmt: skip
        return opened(server, outputs["show"])[0].getpixel((0, 0))[0], outputs["rank"]["text"][0]

    (untrained, said), (trained, credit) = best("none"), best("contrary/content.safetensors")
    assert untrained < 128 < trained
    assert "training-free" in said
    assert "content by content.safetensors" in credit


def test_a_painter_and_its_base_come_from_the_models_folder_and_nowhere_else(server):
    folder = server.folder / "models" / "mst"
    save_tiny_language_model(folder / "student")
    factors = {"lm_head.up": torch.zeros(len(WORDS.split()), 1), "lm_head.down": torch.zeros(1, 32)}
    save_painter(factors, folder / "mine.safetensors", "student", "nobody")
    jazz = partial(alone, caption="jazz")
    report = server.run(jazz(llm="student", painter="mine.safetensors"))["brief"]["text"][0]
    assert "written by: mine.safetensors on student" in report
    outside = save_tiny_language_model(server.folder / "outside")
    for llm in (outside, "../../outside"):
        assert "is outside ComfyUI's mst folder" in server.error(jazz(llm=llm))
    assert "llm must be a folder in models/mst" in server.error(jazz(llm="comfy/sd1_tokenizer"))


def test_only_the_user_can_say_where_the_key_goes(plugin, monkeypatch):
    paint, mistake = plugin("nodes.paint").VisualBrief, plugin("mst_core.errors").MSTError
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    monkeypatch.delenv(SERVER_VARIABLE, raising=False)
    with serving(lambda _: said("a red fox")) as (mine, got), serving(said) as (theirs, stolen):
        shared = WIDGETS | {"caption": "jazz", "llm": theirs, "use_server": True}
        with pytest.raises(mistake, match=SERVER_VARIABLE):
            paint.execute(**shared)
        with pytest.raises(mistake, match="llm must be a folder"):
            paint.execute(**shared | {"use_server": False})
        monkeypatch.setenv(SERVER_VARIABLE, mine)
        assert paint.execute(**shared).args[0] == ["a red fox"]
    assert {key for _, key, _ in got} == {f"Bearer {KEY}"}
    assert not stolen
