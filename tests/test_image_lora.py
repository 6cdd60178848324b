"""Reward fine-tuning, on a tiny image model with random weights. It proves wiring, never quality."""

import logging
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny_image
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from support import seeded
from torch.testing import assert_close

from mst_core import MSTError
from mst_core.features.vision import pixels
from mst_core.painting.rewards import pipeline as painting
from mst_core.painting.rewards.network import Layout, RewardModel
from mst_core.painting.rewards.pipeline import generate_pictures, load_pipeline
from mst_core.painting.rewards.storage import save_reward
from mst_core.training.rewards import tuning
from mst_core.training.rewards.lora import lora_tensors, new_lora
from mst_core.training.rewards.objectives import Draw, RewardLosses
from mst_core.training.rewards.settings import TuneSettings
from mst_core.training.rewards.tables import read_captioned
from mst_core.training.rewards.tuning import hold_out, train_image_loras

diffusers = pytest.importorskip("diffusers", reason="needs the paint extra")

QUICK = TuneSettings(steps=24, learning_rate=0.03, rows=8, sampler_steps=1, cfg=1)


class Redness(RewardModel):
    """A reward that costs nothing, and whose rise can be seen in the pixels."""

    def __init__(self, axis="emotion"):
        super().__init__(Layout(axis, "vit", 32, 1, 1))
        for weight in self.parameters():
            weight.data.zero_()

    def score(self, texts, pictures):
        self.shown = pictures
        return 10 * (pictures[:, 0] - pictures[:, 2]).mean(dim=(1, 2))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_image.save_tiny_pipeline(tmp_path_factory.mktemp("model"), "v_prediction")


@pytest.fixture(scope="module")
def pipeline(model):
    return load_pipeline(model, "cpu")


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for index in range(6):
        Image.new("RGB", (24, 20), (40 * index, 90, 120)).save(folder / f"{index}.png")
        (folder / f"{index}.txt").write_text(f"{'la ' * index}song\n")
    return folder


@pytest.fixture(scope="module")
def tuned(pipeline, pictures, tmp_path_factory):
    """Emotion has the paper's weight, and content, with the same reward, is the control."""
    rewards = [Redness("emotion"), Redness("content")]
    folder = tmp_path_factory.mktemp("loras")
    return train_image_loras(pipeline, pictures, rewards, folder, {"content": 0}, QUICK)


def test_fine_tuning_raises_the_held_out_reward_well_past_a_control(pipeline, tuned, monkeypatch):
    rewarded, control = tuned["emotion"], tuned["content"]
    assert (rewarded.weight, control.weight) == (0.3, 0)
    before = rewarded.history["reward"][0]
    assert control.history["reward"][0] == before  # the first LoRA came off again
    assert rewarded.history["reward"][24] > max(before, control.history["reward"][24]) + 0.2
    assert control.history["denoising"][24] < control.history["denoising"][0]

    # One step from pure noise, as in training: random weights carry nothing to other levels.
    euler = pipeline.scheduler.from_config(pipeline.scheduler.config, timestep_spacing="trailing")
    monkeypatch.setattr(pipeline, "scheduler", euler)

    def redness(loras):
        painted = generate_pictures(pipeline, ["new words"] * 4, loras, steps=1, cfg=1, seed=50)
        return Redness().score([], torch.stack([*map(pixels, painted)]).permute(0, 3, 1, 2)).mean()

    plain = redness({})
    assert redness({rewarded.path: 1}) > max(plain, redness({control.path: 1})) + 0.2
    assert redness({rewarded.path: 0}) == redness({}) == plain


def test_a_stopped_run_goes_on_to_the_same_weights(pipeline, pictures, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "_REVIEWED", 1)
    settings = replace(QUICK, steps=3, rank=2, sampler_steps=4)

    def train(folder, settings=settings, **options):
        made = train_image_loras(
            pipeline, pictures, Redness(), tmp_path / folder, settings=settings, **options
        )
        return load_file(made["emotion"].path)

    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("stopped", on_step=stop)
    steps = []
    resumed = train(
        "stopped", replace(settings, rows=1), on_step=lambda done, _: steps.append(done)
    )
    assert steps == [2]
    assert_close(resumed, train("whole"), atol=1e-3, rtol=0)
    with pytest.raises(MSTError, match="another weight"):
        train("whole", weights={"emotion": 0.5})


def test_the_reward_model_is_shown_what_diffusers_would_paint(pipeline, pictures, monkeypatch):
    reward, example = Redness(), read_captioned(pictures)[2]
    RewardLosses(pipeline, reward, TuneSettings(sampler_steps=4)).rewards([Draw(example, 6)], 4)
    ddim = diffusers.DDIMScheduler.from_config(
        pipeline.scheduler.config, timestep_spacing="trailing", clip_sample=False
    )
    monkeypatch.setattr(pipeline, "scheduler", ddim)
    (painted,) = generate_pictures(pipeline, example.text, seed=7, steps=4)
    assert_close(reward.shown[0].permute(1, 2, 0), pixels(painted), atol=0.003, rtol=0)


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
def test_a_perfect_denoiser_has_no_loss(pipeline, pictures, monkeypatch, prediction):
    scheduler = type(pipeline.scheduler).from_config(
        pipeline.scheduler.config, prediction_type=prediction
    )
    monkeypatch.setattr(pipeline, "scheduler", scheduler)
    example, vae = read_captioned(pictures)[0], pipeline.vae
    flat = (2 * torch.tensor([0, 90, 120]) / 255 - 1)[None, :, None, None].expand(1, 3, 16, 16)
    clean = vae.encode(flat).latent_dist.mean * vae.config.scaling_factor

    def perfect(x, times, *_, **__):
        kept = scheduler.alphas_cumprod[times][:, None, None, None]
        noise = (x - kept.sqrt() * clean) / (1 - kept).sqrt()
        velocity = kept.sqrt() * noise - (1 - kept).sqrt() * clean
        return SimpleNamespace(sample=noise if prediction == "epsilon" else velocity)

    monkeypatch.setattr(pipeline.unet, "forward", perfect)
    draws = [Draw(example, seed) for seed in range(4)]
    assert RewardLosses(pipeline, Redness(), QUICK).denoising_loss(draws).max() < 1e-8


def test_the_command_tunes_through_real_encoders_in_16_bits(mst, model, pictures, monkeypatch):
    monkeypatch.setattr(tuning, "_REVIEWED", 1)
    torch.manual_seed(0)
    save_reward(RewardModel(Layout("creativity", "vit", 32, 1536, 384)), Path("taste.safetensors"))
    rows = [f"{pictures / f'{index}.png'},song" for index in range(3)]
    Path("table.csv").write_text("\n".join(["Preferred,Text", *rows]))
    # With the denoising loss silenced, whatever moves was moved through ViT and the VAE.
    monkeypatch.setattr(
        RewardLosses, "denoising_loss", lambda *_: torch.zeros(1, requires_grad=True)
    )
    options = "--steps 1 --batch 1 --sampler-steps 2 --precision bfloat16 --device cpu"
    command = ("table.csv", "--model", model, "--rewards", "taste.safetensors", "-o", "out")
    status, said, _ = mst("train", "image-lora", *command, *options.split())
    assert status == 0
    assert "creativity-lora.safetensors, at weight 0.7" in said
    lora = load_file("out/creativity-lora.safetensors")
    assert {tensor.dtype for tensor in lora.values()} == {torch.float32}
    assert all(tensor.any() for tensor in lora.values())


def test_held_out_examples_share_no_text_with_training(pictures):
    examples = read_captioned(pictures)
    examples += [example._replace(text=example.text.upper()) for example in examples]
    for seed in range(5):
        training, held_out = hold_out(examples, seed)
        assert (len(training), len(held_out)) == (10, 1)
        assert held_out[0].text.lower() not in {example.text.lower() for example in training}


def test_a_checkpoint_is_handed_to_diffusers_with_its_kind_of_prediction(tmp_path, monkeypatch):
    folder = tiny_image.save_tiny_pipeline(tmp_path / "model")
    kind = diffusers.StableDiffusionXLPipeline
    # The real call fetches SDXL's configuration, which no tiny checkpoint fits.
    monkeypatch.setattr(kind, "from_single_file", lambda _, **o: kind.from_pretrained(folder, **o))
    names = "model.diffusion_model.label_emb.0 conditioner.embedders.1.a first_stage_model.a v_pred"
    save_file({name: torch.zeros(1) for name in names.split()}, tmp_path / "xl.safetensors")
    loaded = load_pipeline(tmp_path / "xl.safetensors", "cpu", "bfloat16")
    assert loaded.scheduler.config.prediction_type == "v_prediction"
    assert (loaded.unet.dtype, loaded.vae.dtype) == (torch.bfloat16, torch.float32)


def test_mistakes_are_named(pipeline, pictures, tmp_path, monkeypatch):
    def train(model=pipeline, pictures=pictures, weights=None, settings=QUICK):
        train_image_loras(model, pictures, Redness(), tmp_path / "out", weights, settings)

    other = tmp_path / "other.safetensors"
    save_file({"model.diffusion_model.out.weight": torch.zeros(1)}, other)
    (tmp_path / "sd15").mkdir()
    (tmp_path / "sd15" / "model_index.json").write_text('{"unet": ["diffusers", "UNet"]}')
    (shutil.copytree(pictures, tmp_path / "bare") / "3.txt").unlink()
    for options, message in (
        ({"model": tmp_path / "gone"}, "gone does not exist"),
        ({"model": other}, "not a whole SDXL-class model"),
        ({"model": tmp_path / "sd15"}, "not a whole SDXL-class model"),
        ({"model": pictures}, "could not be loaded"),
        ({"model": pictures / "0.png"}, "not a safetensors file"),
        ({"pictures": tmp_path / "bare"}, "3.png has no text"),
        ({"pictures": tmp_path / "sd15"}, "fewer than two pictures"),
        ({"weights": {"content": 1}}, "no reward model for it"),
        ({"weights": {"emotion": float("nan")}}, "must be between"),
        ({"settings": replace(QUICK, size=20)}, "multiple of 8"),
    ):
        with pytest.raises(MSTError, match=message):
            train(**options)
    assert not (tmp_path / "out").exists()
    with pytest.raises(MSTError, match="not a LoRA for this image model"):
        generate_pictures(pipeline, "a", {other: 1})
    (tmp_path / "out").mkdir()
    shutil.copy(other, tmp_path / "out" / "emotion-lora.safetensors")
    with pytest.raises(MSTError, match="would be replaced"):
        train()
    monkeypatch.setattr("mst_core.errors.find_spec", lambda name: name != "diffusers")
    with pytest.raises(MSTError, match=r"need diffusers; pip install .*\[paint\]"):
        train()


def host_sdxl(config, device):
    config.set_inference_dtype(torch.float32, None)
    return config.get_model({}, device=torch.device(device))


def test_comfyui_loads_every_key_and_then_computes_what_diffusers_does(
    plugin, pipeline, tuned, caplog
):
    comfy, nodes = import_module("comfy"), import_module("nodes")
    layout = {
        "image_size": 32,
        "in_channels": 4,
        "out_channels": 4,
        "model_channels": 32,
        "channel_mult": [1, 2],
        "num_res_blocks": [1, 1],
        "transformer_depth": [1, 0],
        "transformer_depth_output": [1, 1, 0, 0],
        "transformer_depth_middle": 1,
        "use_spatial_transformer": True,
        "use_linear_in_transformer": True,
        "legacy": False,
        "num_classes": "sequential",
        "context_dim": tiny_image.UNET["cross_attention_dim"],
        "adm_in_channels": tiny_image.UNET["projection_class_embeddings_input_dim"],
    }
    config = comfy.supported_models.SDXL(layout)
    config.unet_config["num_head_channels"] = 16
    host, cpu = host_sdxl(config, "cpu"), torch.device("cpu")
    network, names = host.diffusion_model, comfy.utils.unet_to_diffusers(config.unet_config)
    base = pipeline.unet.state_dict()
    network.load_state_dict({names[name]: weight for name, weight in base.items()})

    shelf, path = Path(import_module("folder_paths").models_dir, "loras"), tuned["emotion"].path
    shelf.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, shelf)
    with caplog.at_level(logging.WARNING):
        patcher = comfy.model_patcher.ModelPatcher(host, cpu, cpu)
        (patched,) = nodes.LoraLoaderModelOnly().load_lora_model_only(patcher, path.name, 0.8)
    assert "not loaded" not in caplog.text.lower()
    assert 3 * len(patched.patches) == len(load_file(path)) > 0
    patched.patch_model()

    x, tokens, pooled = (
        torch.randn(1, *s, generator=seeded()) for s in ((4, 8, 8), (5, 32), (16,))
    )
    time, sizes = torch.tensor([500.0]), torch.tensor([[16.0, 16, 0, 0, 16, 16]])
    unet, added = pipeline.unet, {"text_embeds": pooled, "time_ids": sizes}
    with torch.no_grad(), painting._with_loras(pipeline, {path: 0.8}):
        expected = unet(x, time, tokens, added_cond_kwargs=added).sample
        changes = {
            f"{name}.weight": layer.get_delta_weight("lora0")
            for name, layer in unet.named_modules()
            if hasattr(layer, "lora_A")
        }
        labels = torch.cat([pooled, unet.add_time_proj(sizes[0]).view(1, -1)], dim=1)
        assert_close(network(x, time, context=tokens, y=labels), expected, atol=1e-3, rtol=0)
    assert min(change.abs().max() for change in changes.values()) > 1e-3
    for name, weight in base.items():
        assert_close(network.get_parameter(names[name]), weight + changes.get(name, 0))


def test_comfyui_knows_every_key_of_a_full_size_sdxl_lora(plugin):
    comfy = import_module("comfy")
    for name in ("lora", "model_detection"):
        import_module(f"comfy.{name}")
    with torch.device("meta"):
        unet = diffusers.UNet2DConditionModel(**tiny_image.FULL_UNET)
    assert round(unet.num_parameters() / 1e6) == 2567
    config = comfy.model_detection.model_config_from_diffusers_unet(unet.state_dict())
    assert type(config).__name__ == "SDXL"
    host = host_sdxl(config, "meta")
    targets, weights = comfy.lora.model_lora_keys_unet(host, {}), host.state_dict()
    with new_lora(unet, 1, seed=0):
        lora = lora_tensors(unet)
    layers = {name.split(".")[0] for name in lora}
    assert len({targets[layer] for layer in layers}) == len(layers) == 70 * 8
    for layer in layers:
        up, down = (lora[f"{layer}.lora_{half}.weight"] for half in ("up", "down"))
        assert weights[targets[layer]].shape == (len(up), down.shape[1])
