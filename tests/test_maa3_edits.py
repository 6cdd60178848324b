"""What an edit on Make-An-Audio 3 costs: evaluations, precision, memory and waits on the CPU."""

import mmap
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import pytest
import torch
from support import C_MAJOR_SCALE, noise, seeded, shape, tones
from tiny_maa3 import CHECKPOINT, write_tiny_maa3
from tiny_pairs import hooks_on
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mst_core import EditSettings, Style, load_maa3, restyle
from mst_core.backbones.adapter.mount import ImageKeysValues, with_picture
from mst_core.backbones.codec.backbone import CodecBackbone
from mst_core.backbones.codec.estimators import exact_estimator, fast_estimator
from mst_core.backbones.codec.mel import MelReader
from mst_core.backbones.codec.regression import agreement
from mst_core.backbones.maa3.mapping import let_go
from mst_core.backbones.maa3.mel import MEL_SCALE, log_mel
from mst_core.sampling.edit import edit_latent
from mst_core.sampling.guidance import chroma_gradient
from mst_core.sampling.plan import Plan
from mst_core.types import PictureReading
from mst_core.weights import quick_dtype

CLIP = noise(1, 16_000, 16_000)
CPU = torch.device("cpu")
X = torch.randn(1, 20, 16, generator=seeded())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_maa3(write_tiny_maa3(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return write_tiny_maa3(tmp_path_factory.mktemp("wide"), wide=True)


def velocity(model, style="jazz"):
    mixed = Style(style, PictureReading(0.5, 0.5, "dark organ"), 0.3)
    return model.run(None, {"it": model.condition(mixed, None)}, lambda v: v["it"](X, 0.7))


def error(ours, true):
    return float((ours - true).norm() / true.norm())


def test_the_default_takes_23_evaluations_and_another_seed_encodes_nothing(model):
    parts = {
        "flow": model.dit,
        "text keys": model.dit.blocks[0].attention.wk_y,
        "text encoder": model.text_encoder.t5,
        "encoder": model.codec.vae.encoder,
        "decoder": model.codec.vae.decoder,
        "vocoder": model.codec.vocoder,
    }

    def calls(style, seed):
        made = Counter()
        with ExitStack() as hooks:
            for name, part in parts.items():
                hooks.enter_context(part.register_forward_hook(lambda *_, n=name: made.update([n])))
            restyle(CLIP, style, EditSettings(seed=seed), source="a hiss", backbone=model)
        return made

    each = Counter({"flow": 23, "text keys": 3, "decoder": 7, "vocoder": 1})
    assert calls("polka", 0) == each + Counter({"text encoder": 3, "encoder": 1, "decoder": 1})
    assert calls("polka", 1) == each
    assert calls("tango", 1) == each + Counter(["text encoder"])


def test_batch_rows_share_one_reading_and_do_not_mix(model):
    def loop(v):
        assert_close(
            v["it"](torch.cat([X, -X]), 0.7), torch.cat([v["it"](x, 0.7) for x in (X, -X)])
        )

    model.run(None, {"it": model.condition(Style("jazz"), None)}, loop)


def test_each_baseline_gives_a_sound_of_its_own(model):
    methods = [{"method": name} for name in ("sdedit", "inversion", "rf-inversion", "rf-edit")]
    settings = [
        EditSettings(**{"steps": 3, "melody": 0, "held_share": 0.5} | method)
        for method in (*methods, {"method": "rf-edit", "held_share": 0})
    ]
    results = [restyle(CLIP, "jazz", s, source="hiss", backbone=model).audio for s in settings]
    assert all(shape(result) == shape(CLIP) for result in results)
    assert len({float(result.waveform.sum()) for result in results}) == 5
    assert hooks_on(model.networks) == 0


def test_a_tap_gets_the_later_blocks_values_and_can_replace_them(wide):
    model, seen = load_maa3(wide), {}
    plain = velocity(model)
    with model.tapping(lambda name, values: seen.setdefault(name, values)):
        assert torch.equal(velocity(model), plain)
        swapped = velocity(model, "metal")
    assert {name: values.shape for name, values in seen.items()} == {"block 1": (1, 16, 264)}
    assert not torch.equal(swapped, velocity(model, "metal"))


def test_half_precision_is_near_float32_and_leaves_exact_guidance_alone(wide):
    half, full = (load_maa3(wide, precision=kind) for kind in (torch.bfloat16, torch.float32))
    mel = full.codec.mel(X)
    for ours, true in (
        (velocity(half), velocity(full)),
        (half.codec.mel(X), mel),
        (half.codec.play(mel, 32), full.codec.play(mel, 32)),
    ):
        assert ours.dtype == torch.float32
        assert 0 < error(ours, true) < 0.02
    assert torch.equal(half.codec.render(X), full.codec.render(X))


def test_float32_can_be_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True}, raising=False)
    assert (quick_dtype(CPU), quick_dtype(torch.device("mps"))) == (torch.bfloat16, torch.float32)
    monkeypatch.setenv("MST_FLOAT32", "1")
    assert quick_dtype(CPU) == torch.float32


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_mapped_weight_leaves_memory_after_use_and_no_other_weight_is_harmed(wide, tmp_path):
    def is_resident(weight):
        with open("/proc/self/pagemap", "rb", buffering=0) as pages:
            pages.seek((weight.data_ptr() + weight.nbytes // 2) // mmap.PAGESIZE * 8)
            return pages.read(8)[-1] >= 128

    codec = load_maa3(wide, precision=torch.float32).codec
    weight = codec.vae.decoder.mid.block_1.conv1.weight
    stored, first = weight.clone(), codec.mel(X)
    assert is_resident(stored)
    codec.vae.decode(X)
    assert is_resident(weight)
    let_go(weight)
    assert not is_resident(weight)
    assert torch.equal(codec.mel(X), first)
    for changed in (weight, stored):
        let_go(changed.mul_(2))
    assert torch.equal(weight, stored)

    old = write_tiny_maa3(tmp_path, wide=True)
    content = torch.load(old / CHECKPOINT, weights_only=False)
    torch.save(content, old / CHECKPOINT, _use_new_zipfile_serialization=False)
    codec = load_maa3(old, precision=torch.float32).codec
    assert all(torch.equal(codec.mel(X), first) for _ in range(2))


def test_a_placed_picture_is_read_as_an_unplaced_one(model):
    picture = ImageKeysValues(model.mount, *torch.randn(2, 1, 1, 3, 24, generator=seeded()))
    with picture.attached():
        expected = velocity(model)
    assert_close(with_picture(picture, lambda *_: velocity(model), CPU)(X, 0.7), expected)
    assert not torch.allclose(velocity(model), expected)


class Watch(TorchDispatchMode):
    """Counts the operations that touch a tensor on the CPU."""

    def __init__(self):
        super().__init__()
        self.on_cpu = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        out = func(*args, **(kwargs or {}))
        if any(torch.is_tensor(x) and x.is_cpu and x.ndim for x in tree_leaves((args, out))):
            self.on_cpu[func.overloadpacket.__name__] += 1
        return out


@pytest.mark.parametrize("guidance", ["fast", "exact"])
def test_the_loop_never_reads_from_the_device_and_sends_it_only_noise(guidance, tmp_path):
    """The meta device holds no values, so any attempt to read one raises."""
    model = load_maa3(write_tiny_maa3(tmp_path))
    source = model.encode(CLIP)
    source = replace(source, latent=source.latent[..., :16].to("meta"))
    model.to("meta")
    estimator = (
        fast_estimator(model, source, None)
        if guidance == "fast"
        else exact_estimator(model, source)
    )
    mixed = model.condition(Style("jazz", PictureReading(0.5, 0.5, "organ"), 0.3), source)
    picture = ImageKeysValues(model.mount, *torch.ones(2, 1, 1, 3, 24))
    conditions = {
        "source": model.condition(Style(), source),
        "target": mixed._replace(picture=picture),
        "none": model.condition(Style(), source),
    }
    plan, watch = Plan(model.recipe, EditSettings(steps=3, sigma_min=0.7)), Watch()

    def loop(velocities):
        with watch:
            return edit_latent(plan, source, velocities, estimator)

    assert model.run(source, conditions, loop).is_meta
    assert watch.on_cpu == {"randn": 2, "_to_copy": 2}  # for the window's step, and for the tail


# Hearing the tune in the mel


class BareMel:
    """A codec whose latent is the true log-mel itself, and which has no vocoder to call."""

    sample_rate, hop, channels, mel_scale = 16_000, 512, 1, MEL_SCALE

    def encode(self, wave):
        return log_mel(wave).unflatten(-1, (-1, 2)).mT

    def magnitudes(self, latent):
        return 10 ** latent.mT.flatten(-2)


@pytest.fixture(scope="module")
def bare():
    backbone = CodecBackbone(BareMel())
    backbone.fits_probe = False
    return backbone


@pytest.mark.parametrize("harmonics", [1, 6])
def test_the_mel_tells_semitones_that_lie_closer_than_its_bands(harmonics):
    pitches = range(57, 96)  # from A3, where they are a third of a band apart
    wave = tones(pitches, note_s=0.32, rate=16_000, harmonics=harmonics).waveform
    chroma = MelReader(MEL_SCALE, 2, CPU)(10 ** log_mel(wave))
    assert chroma.shape == (12, 10 * len(pitches))
    assert chroma[:, 5::10].argmax(dim=0).tolist() == [pitch % 12 for pitch in pitches]


def test_a_recordings_chroma_is_read_in_windows_as_at_once(bare, demo):
    source = bare.encode(demo)
    pieces = [piece.values for piece in fast_estimator(bare, source, None).estimate(source.latent)]
    whole = MelReader(MEL_SCALE, 2, CPU)(bare.codec.magnitudes(source.latent))
    assert len(pieces) == 2
    assert_close(torch.cat(pieces, dim=1), whole)
    assert agreement(whole, bare.wave_chroma(bare.waveform(demo)).values) > 0.85


def test_following_the_mel_in_inference_mode_leads_to_the_true_mel_of_the_right_notes(bare):
    def played(shift):
        return bare.encode(tones([p + shift for p in C_MAJOR_SCALE], rate=16_000, harmonics=4))

    with torch.inference_mode():
        source, latent = played(0), played(1).latent
        estimator, before = fast_estimator(bare, source, None), latent
        for _ in range(10):
            gradient, _ = chroma_gradient(estimator, latent)
            latent = latent - 0.05 * (gradient / gradient.std()).clamp(-2, 2)
    ours, start, true = map(bare.codec.magnitudes, (latent, before, source.latent))
    near, far = (1 - torch.cosine_similarity(one, true, dim=1).mean() for one in (ours, start))
    assert near < 0.6 * far
