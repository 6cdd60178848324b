"""The large models' workflows on the real server, with tiny random weights in place of theirs."""

import pytest
import torch
from comfy_server import example, example_graph, needs_browser, node, one_box
from support import lufs, shape
from tiny_maa3 import write_tiny_maa3

from mst_core import Audio, read_audio, write_audio

EXAMPLES = {
    "ace": "restyle_ace_step",
    "ace15": "restyle_ace_step_1_5",
    "stable": "restyle_stable_audio",
}


@pytest.fixture(scope="module")
def short(server, demo):
    clip = Audio(demo.waveform[:, :45_001], demo.sample_rate)
    write_audio(clip, server.folder / "input" / "short.flac")
    return clip


def tiny(server, family, file="base"):
    if (
        family
        not in server.get("/object_info/TinyCheckpoint")["TinyCheckpoint"]["input"]["required"][
            "family"
        ][0]
    ):
        pytest.skip("needs ComfyUI 0.12.3 or later for ACE-Step 1.5")
    return node("TinyCheckpoint", family=family, file=file)


def run_shortly(server, graph, ids, short):
    """The sampler's report, from a run that must save a new sound in the source's shape."""
    graph[ids["MST_LoadAudio"]]["inputs"]["audio"] = "short.flac"
    del graph[ids["MST_ScoreMetrics"]]["inputs"]["style"]  # which would load CLAP
    graph[ids["MST_FlowEditSampler"]]["inputs"]["steps"] = 3
    outputs = server.run(graph)
    result = read_audio(*server.saved(outputs[ids["SaveAudio"]]))
    assert shape(result) == shape(short)
    assert lufs(result) == pytest.approx(lufs(short), abs=1)
    assert "near copy" not in outputs[ids["MST_ScoreMetrics"]]["text"][0]
    return outputs[ids["MST_FlowEditSampler"]]["text"][0]


@pytest.mark.parametrize("name", [*EXAMPLES.values(), "sketch_then_polish"])
def test_an_example_lists_its_files_as_the_hosts_templates_do(name):
    loaders = [entry for entry in example(name)["nodes"] if "Loader" in entry["type"]]
    assert loaders
    for loader in loaders:
        (file,) = loader["properties"]["models"]
        assert file["name"] == loader["widgets_values"][0]
        assert file["url"].startswith("https://huggingface.co/")
        assert file["url"].endswith(file["name"])
        assert file["directory"] in ("checkpoints", "text_encoders")


@needs_browser
@pytest.mark.parametrize("family", EXAMPLES)
def test_a_models_example_runs(family, server, page, short):
    graph, ids = example_graph(page, EXAMPLES[family])
    loader = ids["CheckpointLoaderSimple"]
    graph[loader] = tiny(server, family, graph[loader]["inputs"]["ckpt_name"])
    graph.pop(ids.get("CLIPLoader"), None)
    graph[ids["MST_HostBackbone"]]["inputs"]["clip"] = [loader, 1]
    report = run_shortly(server, graph, ids, short)
    assert {"ace": "ACE-Step 1 was", "ace15": "1.5 turbo was", "stable": "Open was"}[
        family
    ] in report
    # No probe can read a random VAE, and only ACE-Step 1's has a mel to turn to.
    assert ("so the slower exact guidance was used" in report) == (family != "ace")
    assert list((server.folder / "user").glob("*/probe-*.pt"))


@needs_browser
def test_the_polish_edits_the_starters_sketch_in_the_same_style(server, page, short):
    graph, ids = example_graph(page, "sketch_then_polish")
    graph[ids["CheckpointLoaderSimple"]] = tiny(server, "ace", "turbo")
    graph[ids["MST_LoadAudio"]]["inputs"]["audio"] = "short.flac"
    graph[ids["PrimitiveStringMultiline"]]["inputs"]["value"] = "harp"
    del graph[ids["MST_ScoreMetrics"]]["inputs"]["style"]
    polish = graph[ids["SaveAudio"]]["inputs"]["audio"][0]
    sketch = graph[polish]["inputs"]["audio"][0]
    outputs = server.run(graph)
    assert shape(read_audio(*server.saved(outputs[ids["SaveAudio"]]))) == shape(short)
    sketched, polished = (outputs[key]["text"][0] for key in (sketch, polish))
    assert ('to "harp"' in sketched, "ACE-Step" in sketched) == (True, False)
    assert polished.startswith('from "music" to "harp"\nACE-Step 1')


@needs_browser
def test_make_an_audio_3s_example_runs_from_a_folder(server, page, short):
    write_tiny_maa3(server.folder / "models" / "mst" / "tiny")
    graph, ids = example_graph(page, "restyle_make_an_audio_3")
    graph[ids["MST_LoadMakeAnAudio3"]]["inputs"]["weights"] = "tiny"
    graph[ids["MST_FlowEditSampler"]]["inputs"]["preset"] = "paper"
    assert run_shortly(server, graph, ids, short).startswith("from")


def own_graph(server, **changes):
    """Everything brought from the host's own nodes, and no CLIP given to ours."""

    def words(tags):
        return node(
            "TextEncodeAceStepAudio", clip=["tiny", 1], tags=tags, lyrics="la", lyrics_strength=1
        )

    inputs = {
        "audio": ["load", 0],
        "strength": 0.85,
        "seed": 0,
        "guide": ["guide", 0],
        "backbone": ["backbone", 0],
        "positive": ["to", 0],
        "source_positive": ["from", 0],
        "sigmas": ["sigmas", 0],
        "latent": ["latent", 0],
    }
    return {
        "tiny": tiny(server, "ace"),
        "load": node("MST_LoadAudio", audio="short.flac"),
        "backbone": node(
            "MST_HostBackbone",
            model=["tiny", 0],
            vae=["tiny", 2],
            variant="auto",
            lyrics="",
            language="en",
        ),
        "from": words("piano"),
        "to": words("metal"),
        "sigmas": node(
            "BasicScheduler", model=["tiny", 0], scheduler="simple", steps=3, denoise=0.6
        ),
        "latent": node("VAEEncodeAudio", audio=["load", 0], vae=["tiny", 2]),
        "guide": node("MST_MelodyGuide", melody=0),
        "edit": node(
            "MST_FlowEditSampler", **{k: v for k, v in (inputs | changes).items() if v is not None}
        ),
        "save": node("SaveAudio", audio=["edit", 0], filename_prefix="own"),
    }


def test_your_own_conditioning_sigmas_and_latent_are_used(server, short):
    def result(graph):
        return read_audio(*server.saved(server.run(graph)["save"])).waveform

    first = result(own_graph(server))
    assert first.shape == short.waveform.shape
    for change in ({"positive": ["from", 0]}, {"sigmas": None, "steps": 3}, {"latent": None}):
        assert not torch.equal(result(own_graph(server, **change)), first)
    assert "disconnect sigmas" in server.error(own_graph(server, preset="paper"))
    assert "need a backbone from" in server.error(own_graph(server, backbone=None))


@pytest.mark.parametrize("form", ["sampler", "sampler with sigmas", "one box"])
def test_another_seed_or_strength_loads_and_encodes_nothing_again(form, server, short):
    unused = dict.fromkeys(("positive", "source_positive", "latent"))
    sigmas = {} if "sigmas" in form else {"sigmas": None, "steps": 2}
    graph = own_graph(server, **unused, **sigmas, style=["style", 0])
    graph["backbone"]["inputs"] |= {"clip": ["tiny", 1], "variant": "turbo", "language": form}
    words = {"style": "metal", "image_weight": 0.5, "source": "piano"}
    graph["style"] = node("MST_CrossAdapterCondition", **words)
    if form == "one box":
        graph["edit"] = one_box("short.flac", melody=0, backbone=["backbone", 0])["edit"]
    graph["save"] = node("EncodesSinceLastTime", audio=["edit", 0])
    assert all(server.run(graph)["save"]["encodes"])
    for change in ({"seed": 1}, {"strength": 0.5}):
        graph["edit"]["inputs"] |= change
        history = server.wait(server.queue(graph))
        assert history["outputs"]["save"]["encodes"] == [0, 0]
        cached = set(dict(history["status"]["messages"])["execution_cached"]["nodes"])
        assert cached >= {"load", "tiny", "backbone"}
        assert "edit" not in cached
    graph["edit" if form == "one box" else "style"]["inputs"]["style"] = "jazz"
    assert server.run(graph)["save"]["encodes"] == [0, 1]


def test_the_check_node_passes_the_starter_and_fails_random_weights(server):
    graph = {name: own_graph(server)[name] for name in ("tiny", "backbone")}
    graph["backbone"]["inputs"]["clip"] = ["tiny", 1]
    graph["starter"] = node("MST_CheckBackbone")
    graph["random"] = node("MST_CheckBackbone", backbone=["backbone", 0])
    reports = {name: output["text"][0] for name, output in server.run(graph).items()}
    assert reports["starter"].endswith("All passed.")
    assert reports["random"].endswith("The first stage to fail is round trip.")
    assert "probe accuracy" in reports["random"], reports["random"]
    assert reports["random"].startswith("ComfyUI 0.")
