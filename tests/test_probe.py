"""The chroma probe and the two listeners, on codecs whose latents hold known things."""

import pytest
import torch
from support import C_MAJOR_SCALE, tones

from mst_core import Audio, MSTError
from mst_core.audio.conform import resample
from mst_core.backbones.codec import probe as probes
from mst_core.backbones.codec.backbone import CodecBackbone
from mst_core.backbones.codec.estimators import exact_estimator, fast_estimator
from mst_core.backbones.codec.probe import POOR, load_probe
from mst_core.backbones.codec.synthetic import synthetic_music
from mst_core.features.chroma import differentiable_chroma
from mst_core.sampling.guidance import chroma_gradient


def rotation(size):
    return torch.linalg.qr(torch.randn(size, size, generator=torch.Generator().manual_seed(0)))[0]


def centred_cosine(a, b):
    return float(torch.cosine_similarity(a - a.mean(0), b - b.mean(0), dim=0).mean())


class Rotated:
    """Each frame's samples under a rotation: nothing is lost, and no channel has a pitch."""

    sample_rate, hop, channels = 3000, 64, 1

    def __init__(self, fingerprint=None):
        self.fingerprint = fingerprint or type(self).__name__
        self.turn = rotation(self.hop)

    def encode(self, wave):
        return 10 * self.turn @ wave.unflatten(1, (-1, self.hop)).mT

    def render(self, latent):
        return (self.turn.T @ latent / 10).mT.flatten(1)

    decode = render


class Scrambled(Rotated):
    """The chroma's logarithm under a rotation, as (1, 3, 4, frames): stereo, and with no phase."""

    channels = 2

    def encode(self, wave):
        chroma = differentiable_chroma(wave, self.sample_rate, self.hop)
        return (rotation(12) @ (chroma + 1e-4).log()).view(1, 3, 4, -1)

    def decode(self, latent):
        raise AssertionError("A latent with no phase is never decoded: vocoders are slow.")


class Deaf(Rotated):
    """Only each frame's level."""

    def encode(self, wave):
        return wave.unflatten(1, (-1, self.hop)).std(dim=-1).expand(1, 4, -1)


class Cancelled(Exception):
    pass


def cancel():
    raise Cancelled


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MST_CACHE", str(folder))
        patch.setattr(probes, "_CLIPS", 4)  # plenty for these codecs
        yield folder


@pytest.fixture(scope="module")
def backbone(cache):
    backbone = CodecBackbone(Rotated())
    with torch.inference_mode():  # as a ComfyUI node does
        load_probe(backbone)
    return backbone


@pytest.fixture
def cached(backbone, cache, tmp_path, monkeypatch):
    """The probe's file, in a folder that this process has loaded nothing from."""
    monkeypatch.setenv("MST_CACHE", str(tmp_path))
    path = tmp_path / f"probe-{probes._VERSION}-Rotated.pt"
    path.write_bytes((cache / path.name).read_bytes())
    return path


def test_synthetic_music_is_seeded_stereo_and_plays_every_pitch_class():
    wave = synthetic_music(0, 160_000, 8000, 2)
    assert wave.shape == (2, 160_000)
    assert 0.1 < wave.abs().max() <= 1
    assert not torch.equal(*wave)
    assert len(differentiable_chroma(wave, 8000, 320).argmax(dim=0).unique()) == 12
    assert torch.equal(synthetic_music(1, 999, 8000, 1), synthetic_music(1, 999, 8000, 1))
    assert not torch.equal(synthetic_music(1, 999, 8000, 1), synthetic_music(2, 999, 8000, 1))


@pytest.mark.parametrize("codec", [Rotated, Scrambled])
def test_a_probe_names_the_notes_of_a_scale(backbone, codec):
    backbone = CodecBackbone(codec())
    probe, latent = load_probe(backbone), backbone.encode(tones(C_MAJOR_SCALE)).latent
    chroma = probe(latent)
    assert probe.accuracy > 0.95
    assert (chroma.values.shape, chroma.rate_hz) == ((12, latent.shape[-1]), 3000 / 64)
    middles = [int((note + 0.5) * 0.5 * chroma.rate_hz) for note in range(8)]
    assert chroma.values[:, middles].argmax(dim=0).tolist() == [p % 12 for p in C_MAJOR_SCALE]


def test_a_latent_without_pitch_gives_way_to_exact_guidance_and_says_so(backbone, clip):
    deaf = CodecBackbone(Deaf())
    assert load_probe(deaf).accuracy < 0.3 < POOR
    assert "exact guidance was used" in fast_estimator(deaf, deaf.encode(clip), cancel).note
    assert not fast_estimator(backbone, backbone.encode(clip), cancel).note


def test_the_probe_reads_what_the_decoder_plays_rather_than_what_was_encoded():
    class Backwards(Rotated):
        def decode(self, latent):
            return self.render(latent).unflatten(1, (-1, self.hop)).flip(-1).flatten(1)

    backwards = CodecBackbone(Backwards())
    latent = backwards.encode(tones(C_MAJOR_SCALE)).latent
    played = backwards.wave_chroma(backwards.codec.decode(latent)).values
    assert centred_cosine(backwards.chroma(latent).values, played) < 0.8
    assert centred_cosine(load_probe(backwards)(latent).values, played) > 0.95


def test_following_the_probe_in_inference_mode_restores_the_true_chroma(backbone, clip):
    with torch.inference_mode():
        source = backbone.encode(clip)
        estimator = fast_estimator(backbone, source, cancel)
        latent, true = source.latent.flip(-1), backbone.chroma(source.latent).values
        assert centred_cosine(backbone.chroma(latent).values, true) < 0.5
        for _ in range(30):
            gradient, _ = chroma_gradient(estimator, latent)
            latent = latent - 0.1 * source.latent.std() * (gradient / gradient.std()).clamp(-2, 2)
        assert centred_cosine(backbone.chroma(latent).values, true) > 0.9


def test_windows_hear_a_long_recording_as_one_pass_does(backbone, clip):
    wave = resample(clip.waveform, clip.sample_rate, 3000).repeat(1, 14)
    source = backbone.encode(Audio(wave, 3000))
    whole = backbone.chroma(source.latent).values
    for estimator, expected in (
        (exact_estimator(backbone, source), whole),
        (fast_estimator(backbone, source, cancel), load_probe(backbone)(source.latent).values),
    ):
        pieces = [piece.values for piece in estimator.estimate(source.latent)]
        assert len(pieces) > 1
        torch.testing.assert_close(torch.cat(pieces, dim=1), expected)
        torch.testing.assert_close(estimator.target.values, whole)


def test_the_probe_follows_the_latent_to_another_device(backbone):
    assert load_probe(backbone)(torch.zeros(1, 64, 50, device="meta")).values.is_meta


def test_a_cached_probe_is_not_fitted_again_but_another_codec_is(backbone, cached):
    probe = load_probe(backbone, cancel)
    assert probe.accuracy > 0.95
    cached.unlink()
    assert load_probe(backbone, cancel) is probe
    with pytest.raises(Cancelled):
        load_probe(CodecBackbone(Rotated("other weights")), cancel)
    assert not list(cached.parent.iterdir())


@pytest.mark.parametrize("damage", ["empty", "cut short", "one bit", "stale"])
def test_a_damaged_or_stale_file_is_not_used(backbone, cached, damage, monkeypatch):
    data = cached.read_bytes()
    if damage == "stale":
        monkeypatch.setattr(probes, "_VERSION", probes._VERSION + 1)
    else:
        flipped = bytearray(data)
        flipped[len(data) // 2] ^= 1
        cached.write_bytes({"empty": b"", "cut short": data[:-999], "one bit": flipped}[damage])
    with pytest.raises(Cancelled):
        load_probe(backbone, cancel)


def test_a_refit_mends_the_file_exactly_and_leaves_the_global_generator_alone(backbone, cached):
    sound = torch.load(cached)
    cached.write_bytes(b"junk")
    state = torch.get_rng_state()
    with torch.no_grad():
        load_probe(backbone)
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(torch.load(cached), sound)


def test_the_backbones_folder_is_used_and_need_not_be_writable(cached, monkeypatch):
    monkeypatch.delenv("MST_CACHE")
    backbone = CodecBackbone(Rotated())
    backbone.cache_folder = cached.parent
    accuracy = load_probe(backbone, cancel).accuracy
    backbone.cache_folder = cached / "under a file"
    assert load_probe(backbone).accuracy == pytest.approx(accuracy)


def test_a_codec_that_overflows_is_named_and_not_cached(cache):
    codec = Rotated("overflowing")
    codec.turn = codec.turn / 0
    with pytest.raises(MSTError, match=r"not numbers.*float32"):
        load_probe(CodecBackbone(codec))
    assert not list(cache.glob("*overflowing*"))
