"""A musician's jobs through the nodes, on the real server."""

import json
import shutil

import av
import pytest
import torch
from comfy_server import example, example_graph, needs_browser, node, one_box
from PIL import Image
from support import DEMO_PICTURE, ROOT, SHARED, needs_shared, shape, tones

from mst_core import Audio, EditSettings, Storyboard, Style, read_audio, restyle, write_audio

EXAMPLES = sorted(path.stem for path in (ROOT / "example_workflows").glob("*.json"))


@pytest.fixture(scope="module")
def song(server, demo):
    """Two seconds, as song.flac."""
    write_audio(Audio(demo.waveform[:, :88_200], 44_100), server.folder / "input" / "song.flac")
    return read_audio(server.folder / "input" / "song.flac")


def assert_same(path, expected):
    torch.testing.assert_close(read_audio(path).waveform, expected.waveform, atol=2e-3, rtol=0)


def shortened(server, page, name, **changes):
    """On song.flac and with no style to score against. `changes` replace nodes' inputs, by kind."""
    graph, ids = example_graph(page, name)
    for entry in graph.values():
        if entry["class_type"] == "MST_LoadAudio":
            entry["inputs"]["audio"] = "song.flac"
        entry["inputs"] |= changes.get(entry["class_type"], {})
    del graph[ids["MST_Player"]]["inputs"]["style"]
    return graph, ids


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_has_a_thumbnail_and_only_nodes_that_exist(name, server):
    assert min(Image.open(ROOT / "example_workflows" / f"{name}.jpg").size) >= 400
    kinds = {entry["type"] for entry in example(name)["nodes"]} - {"Note"}
    for kind in kinds:
        assert not server.get(f"/object_info/{kind}")[kind].get("deprecated"), kind


def test_every_node_has_help_that_names_its_inputs_and_is_in_the_reference(server):
    ours = {
        kind: info for kind, info in server.get("/object_info").items() if kind.startswith("MST_")
    }
    assert {path.stem for path in (ROOT / "web" / "docs").glob("*.md")} == set(ours)
    for kind, info in ours.items():
        text = server.http.get(f"{server.url}/extensions/music-style-transfer/docs/{kind}.md").text
        inputs = info["input"]["required"] | info["input"].get("optional", {})
        assert all(f"| `{name}` |" in text for name in inputs), kind
        assert f"web/docs/{kind}.md" in (ROOT / "docs" / "comfyui.md").read_text()


@needs_browser
@pytest.mark.parametrize(
    ("name", "changes", "style", "settings"),
    [
        ("whole_song", {}, "lush string orchestra", {}),
        ("seamless_loop", {}, "chiptune", {"loop": True}),
        ("change_one_part", {"MST_Region": {"start": 1, "end": 0}}, "heavy metal", {"start": 1}),
        ("morph_between_styles", {}, Storyboard([Style("a music box"), Style("heavy metal")]), {}),
    ],
)
def test_an_example_saves_what_python_returns_with_its_workflow(
    name, changes, style, settings, server, page, song
):
    graph, ids = shortened(server, page, name, **changes)
    (path,) = server.saved(server.run(graph)[ids["SaveAudio"]])
    assert_same(path, restyle(song, style, EditSettings(**settings)).audio)
    with av.open(str(path)) as file:
        assert json.loads(file.metadata["prompt"]).keys() == graph.keys()


@needs_browser
@pytest.mark.parametrize(
    ("name", "changes", "reporter", "says"),
    [
        ("best_of_several_takes", {}, "MST_Restyle", "seed 2: tune kept"),
        (
            "follow_a_storyboard",
            {"MST_Storyboard": {"times": "0, 1"}},
            "MST_FlowEditSampler",
            "at 1 s",
        ),
        ("style_from_a_recording", {}, "MST_Restyle", "piano"),
    ],
)
def test_an_example_reports_what_it_did(name, changes, reporter, says, server, page, song):
    graph, ids = shortened(server, page, name, **changes)
    outputs = server.run(graph)
    assert says in outputs[ids[reporter]]["text"][0]
    assert shape(read_audio(*server.saved(outputs[ids["SaveAudio"]]))) == shape(song)


@needs_browser
def test_an_image_workflows_picture_becomes_the_style(server, page, song):
    graph, ids = shortened(server, page, "text_to_image_to_music")
    graph[ids["VAEDecode"]] = node("LoadImage", image=DEMO_PICTURE.name)  # for the image model
    assert "picture" in server.run(graph)[ids["MST_Restyle"]]["text"][0].lower()


@needs_browser
def test_any_separators_stems_keep_the_singer(server, page, song):
    voice = Audio(0.3 * tones([72, 76], note_s=1, rate=48_000, fade_s=0.05).waveform, 48_000)
    write_audio(voice, server.folder / "input" / "voice.flac")
    graph, ids = shortened(server, page, "keep_the_singer")
    graph[ids["MST_SeparateVocals"]] = node("MST_LoadAudio", audio="voice.flac")
    graph[ids["MST_Restyle"]]["inputs"]["audio"] = [ids["MST_LoadAudio"], 0]
    saved = {
        path.name.split("_")[0]: read_audio(path).waveform
        for output in server.run(graph).values()
        if "audio" in output
        for path in server.saved(output)
    }
    torch.testing.assert_close(
        saved["restyled"], saved["vocals"] + saved["backing"], atol=2e-4, rtol=0
    )
    assert saved["vocals"].std() == pytest.approx(float(voice.waveform.std()), rel=0.01)


def picture_packets(path):
    with av.open(str(path)) as file:
        return [bytes(packet) for packet in file.demux(video=0) if packet.size]


@needs_browser
def test_the_video_example_keeps_the_picture_and_replaces_the_sound(server, page):
    graph, ids = shortened(server, page, "restyle_a_video")
    graph["sound"] = node("SaveAudio", audio=[ids["MST_Player"], 0], filename_prefix="sound")
    outputs = server.run(graph)
    (path,) = server.saved({"audio": outputs[ids["SaveVideo"]]["images"]})
    assert picture_packets(path) == picture_packets(server.folder / "input" / "mst_demo.mp4")
    restyled = read_audio(*server.saved(outputs["sound"])).waveform
    heard = read_audio(path).waveform[:, : restyled.shape[1]]
    assert (heard - restyled).norm() < 0.1 * restyled.norm()  # one sample late would be more


def test_a_video_made_in_the_graph_gets_the_sound_too(server, song):
    graph = {
        "load": node("MST_LoadAudio", audio="song.flac"),
        "frames": node("EmptyImage", width=64, height=48, batch_size=4, color=255),
        "film": node("CreateVideo", images=["frames", 0], fps=2),
        "swap": node("MST_ReplaceVideoSound", video=["film", 0], audio=["load", 0]),
        "sound": node("MST_VideoSound", video=["swap", 0]),
        "save": node("SaveAudio", audio=["sound", 0], filename_prefix="film"),
    }
    heard = read_audio(*server.saved(server.run(graph)["save"])).waveform[:, :88_200]
    assert (heard - song.waveform).norm() < 0.1 * song.waveform.norm()
    graph["sound"]["inputs"]["video"] = ["film", 0]
    assert "no sound" in server.error(graph)


@pytest.mark.parametrize("folder", ["..", "../models", "/"])
def test_the_folder_loader_stays_inside_the_input_folder(folder, server):
    graph = one_box() | {"load": node("MST_LoadAudioFolder", folder=folder)}
    assert "is outside ComfyUI's input folder" in server.error(graph)


@needs_shared
def test_every_odd_file_in_a_folder_keeps_its_shape_and_a_bad_one_is_named(server):
    folder = shutil.copytree(SHARED / "odd", server.folder / "input" / "odd")
    (folder / "broken.mp3").write_text("not a song")
    graph = one_box(style="electric piano") | {"load": node("MST_LoadAudioFolder", folder="odd")}
    graph["score"] = node("MST_ScoreMetrics", source=["load", 0], result=["edit", 0])
    graph["save"] = node("MST_SaveAudio", audio=["edit", 0], filename_prefix="odd", format="wav")
    outputs = server.run(graph)
    assert "broken.mp3 is not an audio file" in outputs["load"]["text"][0]
    paths = sorted(path for path in (SHARED / "odd").iterdir() if path.suffix != ".md")
    saved = server.saved(outputs["save"])
    assert [shape(read_audio(path)) for path in saved] == [shape(read_audio(p)) for p in paths]
    for path, report in zip(paths, outputs["score"]["text"], strict=True):
        kept = report.split("melody kept: ")[1].split()[0]
        assert "nan" not in report.lower()
        assert (
            kept == "undefined"
            if path.stem == "silence"
            else float(kept) > 0.5 or "200ms" in path.stem
        )
