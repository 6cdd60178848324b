"""On a CUDA GPU: the real server in each way of offloading, and what a cache leaves on the card.

The large models are tiny and random here. `benchmarks/gpu.py` runs them at full size.
"""

import pytest
import torch
from comfy_server import node, one_box, running
from support import lufs, noise, shape
from test_dataset_parts import needs_demucs, tiny_demucs
from tiny_maa3 import write_tiny_maa3

from mst_core import Audio, read_audio, write_audio
from mst_core.audio import separate

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module", params=["", "--lowvram", "--novram"])
def gpu_server(request, host_path, tmp_path_factory, demo):
    with running(host_path, tmp_path_factory.mktemp("comfy"), request.param) as server:
        clip = Audio(demo.waveform[:, :100_001], demo.sample_rate)
        write_audio(clip, server.folder / "input" / "short.flac")
        yield server


def restyled(server, loaders, guidance, seed=0):
    """The report of an edit that came back whole, with the backbone of the node `backbone`."""
    links = {name: [name, 0] for name in ("style", "guide", "backbone")}
    graph = one_box("short.flac") | loaders
    graph |= {
        "style": node("MST_CrossAdapterCondition", style="metal", image_weight=0.5, source="piano"),
        "guide": node("MST_MelodyGuide", melody=1, guidance=guidance),
        "edit": node(
            "MST_FlowEditSampler", audio=["load", 0], strength=0.85, seed=seed, steps=4, **links
        ),
    }
    outputs = server.run(graph)
    source, result = map(
        read_audio, (server.folder / "input" / "short.flac", *server.saved(outputs["save"]))
    )
    assert shape(result) == shape(source)
    assert lufs(result) == pytest.approx(lufs(source), abs=1.5)
    return outputs["edit"]["text"][0]


@pytest.mark.parametrize("family", ["ace", "ace15", "stable"])
def test_the_hosts_models_are_edited_and_guided(family, gpu_server):
    if family not in str(gpu_server.get("/object_info/TinyCheckpoint")).split("'"):
        pytest.skip("needs ComfyUI 0.12.3 or later for ACE-Step 1.5")
    parts = {name: ["tiny", slot] for slot, name in enumerate(("model", "clip", "vae"))}
    loaders = {
        "tiny": node("TinyCheckpoint", family=family, file="base"),
        "backbone": node("MST_HostBackbone", variant="auto", lyrics="", language="en", **parts),
    }
    assert "left out" not in restyled(gpu_server, loaders, "exact")
    if family == "ace":  # fitting a probe takes a while, so one family stands for all
        assert "left out" not in restyled(gpu_server, loaders, "fast")


def test_make_an_audio_3_is_loaded_again_without_a_leak(gpu_server):
    for name, guidance in (("one", "fast"), ("other", "exact")):
        write_tiny_maa3(gpu_server.folder / "models" / "mst" / name, wide=True)
        loader = {"backbone": node("MST_LoadMakeAnAudio3", weights=name)}
        assert "left out" not in restyled(gpu_server, loader, guidance)
    assert "memory leak with model" not in (gpu_server.folder / "server.log").read_text()


def test_the_starter_restyles(gpu_server):
    loader = {"backbone": node("MST_LoadStarter", weights="shipped")}
    assert restyled(gpu_server, loader, "fast").startswith("from")


@needs_demucs
def test_demucs_separates_as_on_the_cpu_and_leaves_the_card(tmp_path):
    model = separate.load_separator(tiny_demucs(tmp_path / "tiny.safetensors"))
    mix = noise(2, 8000, 8000)
    here, there = (separate.separate_vocals(mix, model, device=d).vocals for d in ("cpu", "cuda"))
    torch.testing.assert_close(there.waveform, here.waveform, atol=1e-3, rtol=0)
    assert all(weight.is_cpu for weight in model.parameters())
