"""Make-An-Audio 3 against its reference code's tensors, as a backbone, and as files to load."""

import json
import os
import shutil
from dataclasses import replace
from itertools import pairwise
from zipfile import ZipFile

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_shared, noise, quick, shape
from tiny_maa3 import (
    ARGS,
    CHECKPOINT,
    TINY_VAE,
    TINY_VOCODER,
    TOKENIZER,
    VOCODER,
    write_tiny_maa3,
    write_vocoder,
)
from torch.testing import assert_close
from torch.torch_version import TorchVersion

from mst_core import EditSettings, MSTError, Style, restyle
from mst_core.backbones.maa3 import backbone as loader
from mst_core.backbones.maa3 import codec as codec_module
from mst_core.backbones.maa3.backbone import MakeAnAudio3, Prompt, load_maa3
from mst_core.backbones.maa3.checkpoint import DIT_PREFIX, T5_PREFIX, VAE_PREFIX, fill
from mst_core.backbones.maa3.codec import MelCodec
from mst_core.backbones.maa3.dit import DiT, attend, timestep
from mst_core.backbones.maa3.mel import filterbank, log_mel
from mst_core.backbones.maa3.sizes import under
from mst_core.backbones.maa3.vae import VAE, VAESizes
from mst_core.backbones.maa3.vocoder import Vocoder, VocoderSizes
from mst_core.types import PictureReading
from mst_core.weights import load_pickle

# Parity with the reference code


def reference(part):
    with safetensors.safe_open(SHARED / "maa3" / f"{part}.safetensors", "pt") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118


def assert_parity(ours, expected, name=""):
    assert ours.shape == expected.shape, name
    assert (ours - expected).abs().max() <= 2e-4 * expected.abs().max(), name


def watch(network, tensors):
    """Collects the output of each layer that has a `mid.` tensor."""
    seen = {}
    for name in under(tensors, "mid."):
        layer = network.get_submodule(name.replace("q_rotated", "attention.q_rotated"))
        layer.register_forward_hook(lambda _, __, out, n=name: seen.update({n: out.clone()}))
    return seen


def assert_watched(seen, tensors):
    for name, expected in under(tensors, "mid.").items():
        assert_parity(seen[name].squeeze(-2), expected, name)  # the vocoder has a spare axis


def reference_network(kind, tensors, prefix):
    return fill(kind.sized_for, under(tensors, f"weights.{prefix}"), SHARED, "a network")


def reference_vocoder(prefix="", config="config"):
    tensors, metadata = reference("vocoder")
    sizes = VocoderSizes(**json.loads(metadata[config]))
    weights = under(tensors, f"{prefix}weights.")
    return fill(lambda _: Vocoder(sizes), weights, SHARED, "a vocoder"), tensors


@needs_shared
def test_the_dit_equals_the_reference():
    tensors, _ = reference("dit")
    dit = reference_network(DiT, tensors, DIT_PREFIX)
    seen = watch(dit, tensors)
    velocity = dit(tensors["in.x"], tensors["in.t"], tensors["in.context"])
    assert_watched(seen, tensors)
    assert_parity(velocity, tensors["out.velocity"])


@needs_shared
def test_euler_steps_in_sigma_follow_the_reference_sampler(model):
    tensors, _ = reference("dit")
    sample = under(tensors, "sample.")
    dit = reference_network(DiT, tensors, DIT_PREFIX)
    sigmas = [1 - step / 6 for step in range(7)]

    def loop(v):
        states = [sample["noise"]]
        for sigma, after in pairwise(sigmas):
            guided = torch.lerp(v["uncond"](states[-1], sigma), v["cond"](states[-1], sigma), 3)
            states.append(states[-1] + (after - sigma) * guided)
        return torch.stack(states)

    conditions = {name: Prompt(sample[name]) for name in ("cond", "uncond")}
    states = MakeAnAudio3(dit, model.codec, model.text_encoder).run(None, conditions, loop)
    for ours, expected in zip(states, sample["trajectory"], strict=True):
        assert_parity(ours, expected)
    assert_parity(states[-1], sample["latent"])
    assert [timestep(sigma) for sigma in sigmas[:-1]] == sample["timesteps"].tolist()
    assert [timestep(1 - step / 24) for step in range(24)] == sample["timesteps_25"].tolist()


@needs_shared
def test_the_vae_equals_the_reference():
    tensors, _ = reference("vae")
    vae, scale = reference_network(VAE, tensors, VAE_PREFIX), tensors["weights.scale_factor"]
    seen = watch(vae, tensors)
    mean, log_variance = vae.encode(tensors["in.mel"])
    mel = MelCodec(vae, None, float(scale)).mel(tensors["in.latent"])
    assert_watched(seen, tensors)
    assert_parity(mean, tensors["out.mean"])
    assert_parity(log_variance, tensors["out.logvar"])
    sampled = mean + (log_variance / 2).exp() * tensors["in.noise"]
    assert_parity(scale * sampled, tensors["out.latent"])
    assert_parity(mel, tensors["out.mel"])


@needs_shared
def test_both_kinds_of_vocoder_equal_the_reference():
    vocoder, tensors = reference_vocoder()
    seen = watch(vocoder, tensors)
    wave = vocoder(tensors["in.mel"])
    assert_watched(seen, tensors)
    assert_parity(wave, tensors["out.wave"])
    other, _ = reference_vocoder("alt.", "alt_config")
    assert_parity(other(tensors["in.mel"]), tensors["alt.out.wave"])


@needs_shared
def test_the_vocoder_hears_no_further_than_its_reach():
    vocoder, _ = reference_vocoder()
    mel = torch.randn(1, 80, 121, generator=torch.Generator().manual_seed(0), requires_grad=True)
    vocoder(mel)[..., 60 * vocoder.hop : 61 * vocoder.hop].sum().backward()
    furthest = (mel.grad[0].any(dim=0).nonzero() - 60).abs().max()
    assert vocoder.reach_frames / 2 < furthest <= vocoder.reach_frames < 60


@needs_shared
def test_the_mel_equals_the_reference():
    tensors, _ = reference("mel")
    assert_parity(torch.tensor(filterbank()), tensors["mid.filterbank"])
    assert_parity(log_mel(tensors["in.wave"]), tensors["out.mel"])


@needs_shared
def test_full_size_names_and_shapes_equal_the_releases():
    keys = json.loads((SHARED / "maa3" / "keys.json").read_text())
    with torch.device("meta"):
        released = {
            part: {name: torch.empty(size) for name, size in keys[part]["keys"].items()}
            for part in ("dit", "vae", "vocoder")
        }
        built = [
            ("dit", DiT(20, 1024, width=768, heads=32, depth=16)),
            ("dit", DiT.sized_for(released["dit"])),
            ("vae", VAE(VAESizes(80, 20, 384, [384, 768, 1536], blocks=2, kernel=5, halved=[0]))),
            ("vae", VAE.sized_for(released["vae"])),
            ("vocoder", Vocoder(VocoderSizes(**keys["vocoder"]["config"]))),
        ]
    for part, network in built:
        ours = {name: value.shape for name, value in network.state_dict().items()}
        assert ours == {name: value.shape for name, value in released[part].items()}
    assert (keys["dit"]["prefix"], keys["vae"]["prefix"]) == (DIT_PREFIX, VAE_PREFIX)


# The backbone


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_maa3(tmp_path_factory.mktemp("maa3"))


@pytest.fixture(scope="module")
def model(tiny):
    with torch.inference_mode():  # as in ComfyUI
        return load_maa3(tiny).to("cpu")


def velocity(model, style, sigma=0.7):
    x = torch.randn(1, 20, 16, generator=torch.Generator().manual_seed(0))
    return model.run(None, {"it": model.condition(style, None)}, lambda v: v["it"](x, sigma))


@quick
@given(st.integers(2, 200))
def test_timesteps_are_truncated_thousandths_however_sigma_was_rounded(steps):
    expected = [1000 * step // steps for step in range(steps)] + [999]
    assert [timestep(1 - step / steps) for step in range(steps + 1)] == expected
    assert [timestep(sigma) for sigma in torch.linspace(1, 0, steps + 1).tolist()] == expected


def test_prompts_are_77_tokens_with_an_end_and_no_mask(model):
    encoder = model.text_encoder
    assert encoder.tokenizer.encode("la " * 100).ids[75:] == [3, 1]
    empty = encoder.t5(torch.tensor([[1] + [0] * 76]), torch.ones(1, 77)).last_hidden_state
    assert_close(model.condition(Style(), None).text, empty)
    assert_close(encoder(" slow\n jazz "), encoder("slow jazz"))


def test_words_and_a_picture_mix_smoothly_in_one_evaluation(model):
    def mixed(weight):
        return velocity(model, Style("jazz", PictureReading(0.5, 0.5, "dark organ"), weight))

    for weight, alone in [(0, "jazz"), (0.5, "jazz, dark organ"), (1, "dark organ")]:
        assert torch.equal(mixed(weight), velocity(model, Style(alone)))
        assert_close(mixed(abs(weight - 1e-5)), mixed(weight), atol=1e-4, rtol=0)
    calls = []
    with model.dit.register_forward_hook(lambda *_: calls.append(1)):
        between = mixed(0.25)
    assert len(calls) == 1
    gap = (mixed(0) - mixed(0.5)).norm()
    assert all(0.3 * gap < (between - mixed(end)).norm() < 0.7 * gap for end in (0, 0.5))


def test_hooks_can_add_an_attention_that_shares_the_query_and_the_output_layer(model):
    attention, seen = model.dit.blocks[0].attention, {}
    expected = velocity(model, Style("jazz"))

    def add_text_attention(_, inputs):
        key, value = (seen[name].unflatten(-1, (attention.heads, -1)) for name in ("wk_y", "wv_y"))
        return inputs[0] + gate.tanh() * attend(seen["q_rotated"], key, value).flatten(-2)

    def keep(name):
        layer = attention.get_submodule(name)
        return layer.register_forward_hook(lambda _, __, out: seen.update({name: out}))

    gate = attention.gate.clone()
    attention.gate.zero_()
    try:
        assert not torch.allclose(velocity(model, Style("jazz")), expected, atol=1e-3)
        with keep("q_rotated"), keep("wk_y"), keep("wv_y"):  # noqa: SIM117
            with attention.wo.register_forward_pre_hook(add_text_attention):
                assert_close(velocity(model, Style("jazz")), expected)
    finally:
        attention.gate.copy_(gate)


def test_a_short_clip_is_repeated_and_only_its_own_length_is_played(model):
    clip = noise(1, 8000, 16_000)
    assert torch.equal(model.waveform(clip), clip.waveform.repeat(1, 20)[:, : 312 * 512])
    source = model.encode(clip)
    mean, _ = model.codec.vae.encode(log_mel(model.waveform(clip)))
    assert_close(source.latent, 4 * mean)
    played = model.decode(source.latent, source)
    assert shape(played) == (16_000, 1, 32 * 256)
    assert_close(played.waveform, model.codec.decode(source.latent)[:, : 32 * 256])


def test_a_long_clip_keeps_its_length(model):
    source = model.encode(noise(2, 31 * 8000, 8000))
    assert source.latent.shape == (1, 20, 969)
    assert shape(model.decode(source.latent, source)) == (16_000, 1, 969 * 512)


def test_playing_in_pieces_and_tiles_equals_playing_at_once(model, monkeypatch):
    latent = torch.randn(1, 20, 200, generator=torch.Generator().manual_seed(0))
    whole = model.codec.render(latent.clone().requires_grad_())
    monkeypatch.setattr(codec_module, "_PLAYED_FRAMES", 150)
    assert_close(model.codec.decode(latent), whole.detach())


def test_gradients_pass_through_weights_that_were_loaded_in_inference_mode(model):
    generator = torch.Generator().manual_seed(0)
    latent = torch.randn(1, 20, 8, generator=generator, requires_grad=True)
    probe = torch.randn(1, 8 * 512, generator=generator)
    (model.codec.render(latent) * probe).sum().backward()
    step = 0.01 * latent.grad / latent.grad.norm()
    rise = (model.codec.decode(latent + step) - model.codec.decode(latent - step)) * probe
    assert float(rise.sum()) / 0.02 == pytest.approx(float(latent.grad.norm()), rel=0.02)


def test_a_restyle_keeps_the_clips_shape_and_depends_on_the_style(model):
    clip = noise(2, 44_100, 44_100)
    settings = EditSettings(steps=6, melody=0)
    first, again, other = (
        restyle(clip, style, settings, source="hiss", backbone=model).audio
        for style in ("jazz", "jazz", "heavy metal")
    )
    assert shape(first) == shape(clip)
    assert torch.equal(first.waveform, again.waveform)
    assert not torch.allclose(first.waveform, other.waveform, atol=1e-4)


def test_moving_takes_all_but_the_text_encoder_and_keeps_it_usable_for_gradients(folder):
    model = load_maa3(folder)
    with torch.inference_mode():
        model.to("meta")
    parts = (model.dit, model.codec)
    tensors = [tensor for part in parts for tensor in (*part.parameters(), *part.buffers())]
    assert all(tensor.is_meta and not tensor.is_inference() for tensor in tensors)
    assert model.text_encoder("jazz").is_cpu


# Loading


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "useful_ckpts")


def take(folder, prefix, add=()):
    """Removes the checkpoint's tensors under `prefix` and returns them."""
    weights = torch.load(folder / CHECKPOINT, weights_only=False)["state_dict"]
    kept = {name: value for name, value in weights.items() if not name.startswith(prefix)}
    torch.save({"state_dict": kept | dict(add)}, folder / CHECKPOINT)
    return under(weights, prefix)


def set_args(folder, **changes):
    args = yaml.safe_load((folder / ARGS).read_text()) | changes
    (folder / ARGS).write_text(yaml.safe_dump({k: v for k, v in args.items() if v is not None}))


def assert_same(one, other):
    assert_close(one.networks.state_dict(), other.networks.state_dict(), atol=0, rtol=0)
    assert torch.equal(one.text_encoder("jazz"), other.text_encoder("jazz"))
    assert one.codec.fingerprint == other.codec.fingerprint


def test_loading_is_cached_until_a_file_changes_and_leaves_global_state_alone(folder):
    state, allowed = torch.get_rng_state(), set(torch.serialization.get_safe_globals())
    first = load_maa3(folder)
    assert torch.equal(torch.get_rng_state(), state)
    assert set(torch.serialization.get_safe_globals()) == allowed
    assert load_maa3(str(folder)) is first
    os.utime(folder / VOCODER, ns=(0, 0))
    assert load_maa3(folder) is not first


@pytest.mark.parametrize("given_path", ["..", "music_generation", CHECKPOINT])
def test_the_authors_layout_loads_from_any_level_among_their_other_models(
    model, folder, given_path
):
    for name in ("audio_generation/324.ckpt", "bert/tokenizer.json", "music_generation/._119.ckpt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("another file")
    assert_same(load_maa3(folder / given_path), model)


def test_loose_files_load_under_any_checkpoint_name(model, folder, tmp_path):
    loose = tmp_path / "my [models] é"
    loose.mkdir()
    for name in (VOCODER, ARGS, TOKENIZER):
        shutil.move(folder / name, loose)
    shutil.move(folder / CHECKPOINT, loose / "music (1).pt")
    (loose / "args.yml").write_text((loose / "args.yml").read_text(), "utf-8-sig", newline="\r\n")
    assert_same(load_maa3(loose), model)


def test_a_vae_and_a_text_encoder_that_the_checkpoint_lacks_come_from_their_own_files(
    model, folder
):
    vae, t5 = take(folder, VAE_PREFIX), take(folder, T5_PREFIX)
    torch.save({"state_dict": vae | {"loss.logvar": torch.zeros(())}}, folder / "maa2.ckpt")
    t5["lm_head.weight"] = t5.pop("encoder.embed_tokens.weight").clone()
    safetensors.torch.save_file(t5, folder / "flan-t5-large" / "model.safetensors")
    assert_same(load_maa3(folder), model)


def test_the_hub_gives_only_what_the_music_model_needs(model, folder, tmp_path, monkeypatch):
    (folder / CHECKPOINT).rename(folder / "music_generation" / "200.ckpt")
    tokenizer = shutil.move(folder / TOKENIZER, tmp_path)
    for name in ("audio_generation/324.ckpt", "maa2/maa2.ckpt"):
        (folder / name).parent.mkdir()
        (folder / name).write_text("not needed")
    fetched = []

    def snapshot(repo, *, repo_type, allow_patterns):
        assert (repo, repo_type) == ("AIGC-Audio/Make-An-Audio-3", "space")
        names = [path.relative_to(tmp_path).as_posix() for path in folder.rglob("*.*")]
        for name in huggingface_hub.utils.filter_repo_objects(names, allow_patterns=allow_patterns):
            (tmp_path / "cache" / name).parent.mkdir(parents=True, exist_ok=True)
            fetched.append(
                os.path.basename(shutil.copy(tmp_path / name, tmp_path / "cache" / name))
            )
        return tmp_path / "cache"

    files = {("google/flan-t5-large", "tokenizer.json"): tokenizer}
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *key, **_: files[key])
    assert_same(load_maa3(), model)
    loader._cached.cache_clear()
    assert sorted(fetched) == ["200.ckpt", "args.yml", "best_netG.pt"]


def test_a_failed_download_names_the_space(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(MSTError, match="AIGC-Audio/Make-An-Audio-3 could not be downloaded"):
        load_maa3()


def write(name, content):
    return lambda folder: (folder / name).write_bytes(content)


def cut(name):
    return lambda folder: os.truncate(folder / name, (folder / name).stat().st_size // 2)


def remove(name):
    return lambda folder: (folder / name).unlink()


def swap(prefix, add=()):
    return lambda folder: take(folder, prefix, add)


def other_vae(**sizes):
    return swap(VAE_PREFIX, VAE(replace(TINY_VAE, **sizes)).state_dict(prefix=VAE_PREFIX))


def two_checkpoints(folder):
    shutil.copy(folder / CHECKPOINT, folder / "a.ckpt")
    shutil.move(folder / CHECKPOINT, folder / "b.ckpt")


ONE = torch.ones(1)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
MISTAKES = {
    "useful_ckpts does not exist": shutil.rmtree,
    "useful_ckpts holds no Make-An-Audio 3 checkpoint": remove(CHECKPOINT),
    "several checkpoints, such as .*a.ckpt and .*b.ckpt": two_checkpoints,
    "119.ckpt is empty": write(CHECKPOINT, b""),
    "119.ckpt is cut short": cut(CHECKPOINT),
    "119.ckpt is .* not a PyTorch checkpoint": write(CHECKPOINT, b"Entry not found"),
    "119.ckpt is only a Git LFS pointer": write(CHECKPOINT, POINTER),
    "119.ckpt is a web page": write(CHECKPOINT, b"\n<!doctype html><html></html>"),
    "119.ckpt is a safetensors file": write(CHECKPOINT, safetensors.torch.save({"a": ONE})),
    "119.ckpt is not .*it is a vocoder": lambda f: shutil.copy(f / VOCODER, f / CHECKPOINT),
    "119.ckpt is not .*it has no state_dict": lambda f: torch.save([ONE], f / CHECKPOINT),
    "119.ckpt is not .*lacks proj_in.weight": swap("", {f"{DIT_PREFIX}input_blocks.0.0.bias": ONE}),
    "119.ckpt is not .*lacks final_layer.linear.bias": swap(f"{DIT_PREFIX}final_layer.linear.b"),
    "119.ckpt is not .*unknown layer, q_norm": swap("betas", {f"{DIT_PREFIX}q_norm": ONE}),
    "119.ckpt is not .*bias has another shape": swap("betas", {f"{DIT_PREFIX}proj_in.bias": ONE}),
    "119.ckpt is .* text-to-audio": swap("betas", {"cond_stage_model.caption_encoder.a": ONE}),
    "119.ckpt has no usable scale_factor": swap("scale_factor"),
    "119.ckpt has no usable scale": swap("scale_factor", {"scale_factor": ONE * torch.nan}),
    "VAE for .*119.ckpt is missing; put .*maa2.ckpt": swap(VAE_PREFIX),
    r"VAE in .*119.ckpt does not match.*\(80, 8, 512\)": other_vae(channels=8),
    r"VAE in .*119.ckpt does not match.*\(80, 20, 256\)": other_vae(halved=[]),
    "text encoder for .*119.ckpt is missing; put flan-t5-large": swap(T5_PREFIX),
    "tokenizer.json is not flan-t5-large's": cut(TOKENIZER),
    "vocoder for .*119.ckpt is missing; put .*best_netG.pt": remove(VOCODER),
    "best_netG.pt is cut short": cut(VOCODER),
    "best_netG.pt is not .*no generator": lambda f: shutil.copy(f / CHECKPOINT, f / VOCODER),
    "best_netG.pt has no args.yml": remove(ARGS),
    "best_netG.pt is not the vocoder that its args.yml": lambda f: set_args(f, resblock="1"),
    "args.yml is not .*plain YAML": write(ARGS, b"a: !!python/object/apply:os.getcwd []"),
    "args.yml is not .*lacks 'num_mels'": lambda f: set_args(f, num_mels=None),
    "args.yml is not .*not valid": lambda f: set_args(f, upsample_rates="fast"),
    "args.yml does not match.*22050": lambda f: set_args(f, sampling_rate=22_050),
    "args.yml does not match.*100": lambda f: write_vocoder(f, replace(TINY_VOCODER, num_mels=100)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_wrong_file_is_named_in_one_sentence(folder, message):
    MISTAKES[message](folder)
    with pytest.raises(MSTError, match=message) as caught:
        load_maa3(folder)
    assert "\n" not in str(caught.value)
    assert ". " not in str(caught.value)


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_pickle_that_would_run_code_is_refused_by_name(is_zip, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "made"),)

    torch.save(
        {"state_dict": {}, "callbacks": MakesAFolder()},
        tmp_path / "a.ckpt",
        _use_new_zipfile_serialization=is_zip,
    )
    with pytest.raises(MSTError, match=r"a.ckpt was not opened.*\(os.makedirs\)"):
        load_pickle(tmp_path / "a.ckpt")
    assert not (tmp_path / "made").exists()


def test_a_learning_rate_pickled_by_numpy_1_is_allowed(tiny, tmp_path, monkeypatch):
    # ComfyUI, if another test has imported it, allows a stand-in of that name which gives None.
    monkeypatch.setattr("torch._weights_only_unpickler._marked_safe_globals_set", set())
    path = tmp_path / "old.ckpt"
    with ZipFile(tiny / CHECKPOINT) as new, ZipFile(path, "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core.", b"numpy.core."))
    assert b"numpy.core.multiarray\nscalar" in path.read_bytes()
    assert load_pickle(path)["optimizer_states"][0]["param_groups"][0]["lr"] == 3e-6


def test_torchs_older_format_is_read_exactly_and_refused_wherever_it_is_cut(tmp_path):
    whole, path = torch.arange(24.0).view(4, 6), tmp_path / "old.pth"
    tensors = {"views": [whole[1:, ::2], whole.T], "empty": whole[:0], "count": torch.tensor(7)}
    tensors |= {"half": torch.nn.Parameter(whole.half()), "mask": whole > 9}
    tensors |= {"layer": torch.nn.BatchNorm1d(2).state_dict()}
    others = {"step": (1, "one"), "order": np.arange(3), "lr": np.float64(0.1)}
    torch.save([tensors, others], path, _use_new_zipfile_serialization=False)
    found, rest = load_pickle(path)
    torch.testing.assert_close(found, tensors, rtol=0, atol=0)
    assert rest == {"step": (1, "one"), "order": None, "lr": None}

    content = path.read_bytes()
    for size in range(1, len(content), 7):
        path.write_bytes(content[:size])
        with pytest.raises(MSTError, match="cut short"):
            load_pickle(path)


def test_pickles_are_not_opened_with_a_torch_whose_guard_has_a_hole(tiny, monkeypatch):
    monkeypatch.setattr(torch, "__version__", TorchVersion("2.5.1+cu124"))
    with pytest.raises(MSTError, match=r"upgrade to torch 2\.6"):
        load_pickle(tiny / CHECKPOINT)


def test_gradients_pass_again_after_a_host_has_moved_the_weights_in_inference_mode(tmp_path):
    backbone = load_maa3(write_tiny_maa3(tmp_path))
    with torch.inference_mode():
        backbone.networks.double().float()  # a copy, as a move to another device makes
        backbone.to("cpu")
    latent = torch.ones(1, 20, 16, requires_grad=True)
    backbone.chroma(latent).values.sum().backward()
    assert latent.grad.any()
