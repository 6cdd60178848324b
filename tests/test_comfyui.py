"""The nodes on a real ComfyUI server, and the example workflows in its real front end."""

import shutil
import time

import pytest
import torch
from comfy_server import needs_browser, node, one_box, open_example, set_widget, until, widget_value
from support import DEMO_PICTURE, ROOT, SHARED, lufs, needs_shared, offset_ms, shape

from mst_core import Audio, EditSettings, compare, read_audio, restyle, write_audio


def test_the_nodes_and_examples_are_listed(server):
    names = "LoadAudio EncodeImageCLIPViT CrossAdapterCondition FlowEditSampler MelodyGuide ScoreMetrics Restyle"
    assert {f"MST_{name}" for name in names.split()} <= set(server.get("/object_info"))
    examples = {path.stem for path in (ROOT / "example_workflows").glob("*.json")}
    assert {"restyle_from_picture", "restyle_from_words"} <= examples
    assert set(server.get("/workflow_templates")["music-style-transfer"]) == examples


@needs_browser
@pytest.mark.parametrize("name", ["restyle_from_words", "restyle_from_picture"])
def test_an_example_workflow_saves_the_tune_in_a_new_style(name, server, page, demo):
    open_example(page, name)
    earlier = set(server.get("/history"))
    page.evaluate("app.queuePrompt(0)")
    (prompt_id,) = until(lambda: set(server.get("/history")) - earlier)
    history = server.wait(prompt_id)
    assert history["status"]["status_str"] == "success", history["status"]["messages"]
    (path,) = [
        path for out in history["outputs"].values() if "audio" in out for path in server.saved(out)
    ]
    result = read_audio(path)
    assert shape(result) == shape(demo)
    assert lufs(result) == pytest.approx(lufs(demo), abs=1)
    assert abs(offset_ms(demo, result)) < 10
    comparison = compare(demo, result)
    assert comparison.scores["tune_kept"].value > 0.8
    assert not comparison.near_copy
    page.wait_for_function(
        "least => [...document.querySelectorAll('.mst-report')]"
        ".some(box => /style gained: ([^ ]*)/.exec(box.value)?.[1] >= least)",
        arg=0.1,
    )


@needs_browser
def test_a_pictures_reading_can_be_edited(server, page):
    open_example(page, "restyle_from_picture")
    page.evaluate("app.queuePrompt(0)")
    page.wait_for_function(
        "[...document.querySelectorAll('.mst-report')].some(box => box.value.includes('valence'))"
    )
    set_widget(page, "MST_EncodeImageCLIPViT", "prompt", "earlier words")
    page.evaluate(
        "app.graph.findNodesByType('MST_EncodeImageCLIPViT')[0].widgets.find(w => w.type == 'button').callback()"
    )
    assert widget_value(page, "MST_EncodeImageCLIPViT", "prompt").startswith("bright")

    graph = page.evaluate("app.graphToPrompt()")["output"]
    ids = {entry["class_type"]: key for key, entry in graph.items()}
    graph[ids["MST_EncodeImageCLIPViT"]]["inputs"]["prompt"] = "a gloomy tuba"
    assert server.run(graph)[ids["MST_FlowEditSampler"]]["text"][0].count('to "a gloomy tuba"')


def test_every_control_of_the_separate_nodes_reaches_the_sampler(server, demo):
    sampler = {
        "strength": 0.7,
        "seed": 5,
        "steps": 4,
        "sigma_max": 0.9,
        "sigma_min": 0.6,
        "cfg": 1.5,
        "noise_draws": 2,
    }
    guide = {"melody": 0.9, "melody_rate": 0.1, "melody_steps": 1}
    graph = one_box() | {
        "model": node("MST_LoadStarter", weights="shipped"),
        "style": node(
            "MST_CrossAdapterCondition", style="reggae", image_weight=0.5, source="a piano"
        ),
        "guide": node("MST_MelodyGuide", **guide),
        "edit": node(
            "MST_FlowEditSampler",
            audio=["load", 0],
            style=["style", 0],
            guide=["guide", 0],
            backbone=["model", 0],
            **sampler,
        ),
    }
    (path,) = server.saved(server.run(graph)["save"])
    expected = restyle(demo, "reggae", EditSettings(**sampler, **guide), source="a piano").audio
    torch.testing.assert_close(read_audio(path).waveform, expected.waveform, atol=2e-3, rtol=0)


def test_the_one_box_takes_a_picture_and_the_score_spots_a_copy(server):
    graph = one_box(style="", image=["image", 0]) | {
        "image": node("LoadImage", image=DEMO_PICTURE.name),
        "score": node("MST_ScoreMetrics", source=["load", 0], result=["load", 0]),
    }
    outputs = server.run(graph)
    edit, route, instruments = outputs["edit"]["text"][0].splitlines()
    assert edit.endswith('to "the picture"')
    assert "shipped cross-adapter" in route
    assert instruments.startswith("Played as ")
    assert "near copy" in outputs["score"]["text"][0]


def test_no_style_is_one_sentence(server):
    assert server.error(one_box(style=" ")).startswith("No style was given")


@pytest.mark.parametrize(
    "name", ["../outside.flac", "../outside.flac [output]", "{}/outside.flac", "link.flac"]
)
def test_the_loader_stays_inside_comfyuis_folders(name, server, clip):
    write_audio(clip, server.folder / "outside.flac")
    if name == "link.flac":
        (server.folder / "input" / name).symlink_to(server.folder / "outside.flac")
    reply = server.post("/prompt", {"prompt": one_box(name.format(server.folder))})
    assert reply.status_code == 400
    assert "is outside ComfyUI's" in reply.text


def test_a_replaced_file_is_read_again(server, clip):
    graph = one_box("mine.wav", strength=0)
    for samples in (30_000, 20_000):
        write_audio(Audio(clip.waveform[:, :samples], 44_100), server.folder / "input" / "mine.wav")
        assert shape(read_audio(*server.saved(server.run(graph)["save"]))) == (44_100, 2, samples)


def test_cancel_stops_an_edit_and_the_next_one_runs(server):
    graph = one_box() | {
        "style": node("MST_CrossAdapterCondition", style="jazz", image_weight=0.5, source=""),
        "edit": node(
            "MST_FlowEditSampler",
            audio=["load", 0],
            style=["style", 0],
            strength=1,
            seed=0,
            steps=200,
            noise_draws=16,
        ),
    }
    prompt_id = server.queue(graph)
    until(lambda: server.get("/queue")["queue_running"])
    time.sleep(3)  # by now it is sampling, which would go on for many minutes
    server.post("/interrupt")
    kind, details = server.wait(prompt_id)["status"]["messages"][-1]
    assert (kind, details["node_id"]) == ("execution_interrupted", "edit")
    assert server.saved(server.run(one_box(seed=1))["save"])[0].is_file()


@needs_shared
@pytest.mark.parametrize(
    "name", ["eight_bit.wav", "latin1_title.wav", "trailing_tag.mp3", "video_clip.mp4"]
)
def test_files_that_the_core_loader_refuses_are_restyled(name, server):
    source = shutil.copy(SHARED / "odd" / name, server.folder / "input")
    (path,) = server.saved(server.run(one_box(name))["save"])
    assert shape(read_audio(path)) == shape(read_audio(source))
