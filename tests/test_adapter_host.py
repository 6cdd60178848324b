"""The cross-adapter on ComfyUI's real classes, tiny and random. It proves wiring, never quality."""

import copy
import json
import shutil
import weakref
from functools import cache
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch
from comfy_server import node, one_box
from PIL import Image
from support import seeded, tones
from tiny_pairs import by_colour, hooks_on, random_adapter, write_pairs
from torch.testing import assert_close

from mst_core import read_audio


@pytest.fixture(scope="module")
def core(plugin):
    return lambda name: plugin(f"mst_core.{name}")


@pytest.fixture(scope="module")
def tiny(plugin):
    module = import_module("tiny_host")
    # ACE-Step 1.5's real text encoder is 156M parameters, and has its tests elsewhere.
    words = SimpleNamespace(
        cond_stage_model=torch.nn.Identity(),
        tokenize=lambda text, **_: torch.randn(1, 4, 1024, generator=seeded(len(text))),
        encode_from_tokens_scheduled=lambda tokens: [[tokens, {"conditioning_lyrics": tokens}]],
    )
    clip = cache(lambda family: words if family == "ace15" else module.tiny_clip(family))
    return SimpleNamespace(**vars(module), clip=clip, vae=cache(module.tiny_vae))


@pytest.fixture(params=["ace", "ace15", "stable"])
def build(request, plugin, tiny):
    family, kind = request.param, plugin("nodes.host.backbone").HostBackbone
    if family not in tiny.FAMILIES:
        pytest.skip("needs ComfyUI 0.12.3 or later for ACE-Step 1.5")
    return lambda dtype=torch.float32: kind(
        tiny.tiny_model(family, dtype), tiny.clip(family), tiny.vae(family), "base"
    )


@pytest.fixture(autouse=True)
def _as_nodes_run(core, monkeypatch):
    monkeypatch.setattr(core("features.vision"), "_by_vit", by_colour)
    with torch.inference_mode():
        yield


@pytest.fixture
def red(core):
    look = core("features.vision").ImageFeatures([Image.new("RGB", (8, 8), "red")])
    look.prompt = "red"
    return core("types").PictureReading(0.5, 0.5, "red", look=look)


def offloaded(backbone, lend=lambda weight: weight, kind=torch.nn.Module):
    """As when the GPU is short of room: each layer's weights are copied in for every call."""
    for name, layer in backbone.model.model.diffusion_model.named_modules(prefix="diffusion_model"):
        if isinstance(layer, kind) and hasattr(layer, "comfy_cast_weights"):
            layer.comfy_cast_weights = True
            backbone.model.add_weight_wrapper(f"{name}.weight", lend)
    return backbone


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_starts_as_a_no_op_and_reaches_one_branch(core, build, red, dtype):
    backbone, style = offloaded(build(dtype)), core("types").Style
    source = backbone.encode(tones([60, 64]))
    x = torch.randn(source.latent.shape, generator=seeded())

    def velocities(adapter, picture):
        model = core("backbones.adapter.choice").with_adapter(backbone, adapter)
        styles = {"target": style("jazz", picture), "none": style()}
        return model.run(source, styles, lambda v: torch.cat([v[n](x, 0.6) for n in styles]))

    plain = velocities(None, None)
    untrained, trained = (random_adapter(core, backbone.mount, trained=is_) for is_ in (0, 1))
    assert torch.equal(velocities(untrained, red), plain)
    target, none = velocities(trained, red)
    assert target.isfinite().all()
    assert not torch.equal(target, plain[0])
    assert torch.equal(none, plain[1])
    assert hooks_on(backbone.model.model) == 0


def test_ace_steps_queries_are_rotated_as_the_host_rotates_them(plugin, tiny):
    model = tiny.tiny_model("ace")
    network, heads = model.model.diffusion_model, torch.randn(1, 9, 2, 16, generator=seeded())
    processor = network.transformer_blocks[0].cross_attn.processor
    theirs = processor.apply_rotary_emb(heads.transpose(1, 2), network.rotary_emb(heads, 9))
    ours = plugin("nodes.host.attention").mount_host(model).rotate(heads, torch.arange(9))
    assert_close(ours, theirs.transpose(1, 2))


def test_the_gradient_through_a_loaded_model_is_the_true_one(plugin, core, build):
    objective = plugin("nodes.host.objective").HostObjective(offloaded(build()))
    example, mount = objective.prepare(tones([60, 64]), "jazz"), objective.mount

    def loss(keys_and_values):
        row = core("training.adapter.objective").TrainingExample(example, True, seeded())
        shown = core("backbones.adapter.mount").ImageKeysValues(mount, *keys_and_values)
        return objective.losses([row], shown)[0]

    with torch.inference_mode(False):
        example = copy.deepcopy(example)
        size = (2, len(mount.sites), 1, 3, mount.heads * mount.head_size)
        at = torch.randn(size, generator=seeded(1), requires_grad=True)
        (gradient,) = torch.autograd.grad(loss(at), at)
    step = 0.05 * gradient / gradient.norm()
    slope = (loss(at + step) - loss(at - step)) / 0.1
    assert float(slope) == pytest.approx(float(gradient.norm()), rel=0.02)


def streamed(backbone, as_inference):
    """As with dynamic VRAM: each layer is lent its weights in one buffer, which the next overwrites."""
    with torch.inference_mode(as_inference):
        buffer = torch.empty(2**20)

    def lend(weight):
        place = buffer[: weight.numel()].view(weight.shape)
        place.numpy()[:] = weight.numpy()  # unseen by autograd, as the host's transfers are
        return place

    return offloaded(backbone, lend, torch.nn.Linear)


@pytest.mark.parametrize("as_inference", [False, True])
def test_streamed_weights_give_the_same_gradients_and_no_row_is_kept(
    as_inference, plugin, core, build
):
    def gradient(backbone):
        objective = plugin("nodes.host.objective").HostObjective(backbone)
        example, mount = objective.prepare(tones([60, 64]), "jazz"), objective.mount
        make = core("training.adapter.objective").TrainingExample
        with torch.inference_mode(False):
            batch = [make(copy.deepcopy(example), True, seeded(row)) for row in (0, 1)]
            size = (2, len(mount.sites), 2, 3, mount.heads * mount.head_size)
            at = torch.randn(size, generator=seeded(1), requires_grad=True)
            saved = []

            def pack(tensor):
                saved.append(weakref.ref(own := tensor.detach()))
                return own

            with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
                losses = objective.losses(
                    batch, core("backbones.adapter.mount").ImageKeysValues(mount, *at)
                )
            kept = sum(tensor().numel() for tensor in saved if tensor() is not None)
            return torch.autograd.grad(losses.sum(), at)[0], kept

    (true, _), (found, kept) = (
        gradient(build()),
        gradient(backbone := streamed(build(), as_inference)),
    )
    assert_close(found, true, atol=1e-4 * float(true.abs().max()), rtol=0)
    assert kept <= 2 * true.numel()
    assert not [layer for layer in backbone.model.model.modules() if "forward" in vars(layer)]


def test_the_loss_falls_and_the_model_is_untouched(plugin, core, build, tmp_path, monkeypatch):
    backbone, trainer = build(), core("training.adapter.trainer")
    monkeypatch.setattr(trainer, "plot_losses", lambda *_: None)
    network = backbone.model.model
    before = copy.deepcopy(network.state_dict())
    settings = core("training.adapter.settings").TrainSettings(
        encoder="vit", epochs=6, learning_rate=0.0003, batch=2, tokens=1
    )
    objective = plugin("nodes.host.objective").HostObjective(backbone)
    trained = trainer.train_adapter(objective, write_pairs(tmp_path), tmp_path / "run", settings)
    first, *_, last = trained.history["validation"].values()
    assert last < 0.98 * first
    assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert all(weight.grad is None for weight in network.parameters())
    assert hooks_on(network) == 0


def test_the_hosts_clip_vision_feeds_an_adapter(plugin, core, tiny, tmp_path):
    config = {
        "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_channels": 3,
        "num_hidden_layers": 2, "hidden_act": "gelu", "image_size": 28, "patch_size": 14,
        "projection_dim": 8, "model_type": "clip_vision_model",
    }  # fmt: skip
    (tmp_path / "clip.json").write_text(json.dumps(config))
    clip_vision = import_module("comfy.clip_vision").ClipVisionModel(tmp_path / "clip.json")
    tiny.filled(clip_vision.model)
    images = (torch.rand(2, 28, 28, 3, generator=seeded()) * 255).round() / 255
    picture = plugin("nodes.style").EncodeImage.execute(images, "clip", "", clip_vision).args[0]
    assert_close(picture.look.features("clip"), clip_vision.encode_image(images).image_embeds)
    assert picture.look.encoders["clip"].model == "a CLIP_VISION (8 wide, 28 pixels)"


def test_the_server_trains_an_adapter_and_restyles_with_the_saved_file(server):
    (server.folder / "input" / "pairs").mkdir()
    write_pairs(server.folder / "input" / "pairs")
    model = {
        "model": node("TinyCheckpoint", family="stable", file="stable.safetensors"),
        "host": node(
            "MST_HostBackbone", model=["model", 0], clip=["model", 1], vae=["model", 2],
            variant="auto", lyrics="", language="en",
        ),
    }  # fmt: skip
    numbers = {"epochs": 1, "learning_rate": 0.01, "batch": 3, "rows": 2, "tokens": 1, "seed": 0}

    def train(output):
        inputs = numbers | {"text_drop": 0.5, "picture_drop": 0.05, "backbone": ["host", 0]}
        return model | {
            "train": node(
                "MST_TrainAdapter", dataset="pairs", output=output, encoder="vit", **inputs
            )
        }

    assert "outside ComfyUI's output folder" in server.error(train("../models"))
    assert "Validation loss" in server.run(train("adapters/mine"))["train"]["text"][0]
    (server.folder / "models" / "mst").mkdir(parents=True, exist_ok=True)
    made = server.folder / "output" / "adapters" / "mine" / "adapter.safetensors"
    shutil.copy(made, server.folder / "models" / "mst" / "mine.safetensors")

    def restyle(**backbone):
        seen = {"image": ["image", 0], "backbone": ["adapter", 0]}
        return one_box("pairs/red.flac", style="", melody=0, **seen) | {
            "image": node("LoadImage", image="pairs/red0.png"),
            "adapter": node("MST_LoadAdapter", adapter="mine.safetensors", **backbone),
        }

    outputs = server.run(model | restyle(backbone=["host", 0]))
    assert "cross-adapter mine.safetensors" in outputs["edit"]["text"][0]
    assert read_audio(server.saved(outputs["save"])[0]).duration_s == pytest.approx(1)
    assert "for Stable Audio Open, but the backbone is the starter" in server.error(restyle())
