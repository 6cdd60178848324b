"""FAD, FD and KAD: their arithmetic, their front ends and their networks."""

import os

import librosa
import numpy as np
import pytest
import torch
from hypothesis import given, strategies
from random_listeners import VGGISH_CONVOLUTIONS, save_cnn14, save_vggish
from safetensors.torch import save_file
from support import C_MAJOR_SCALE, SHARED, needs_shared, noise, quick, seeded, tones
from torch.nn import functional

from mst_core import Audio, MSTError, read_audio
from mst_core.features.clap import embed_audio
from mst_core.metrics import checkpoints, cnn14, distances, vggish
from mst_core.metrics.distances import frechet_distance, kernel_distance
from mst_core.metrics.sets import MetricModels, Pair, score_set

SINE = torch.sin(2 * torch.pi * 1000 * torch.arange(48_000).double() / 16_000).float()
TUNE = tones(C_MAJOR_SCALE, note_s=0.25, rate=16_000, harmonics=5)


def normal(rows, width, seed):
    return torch.randn(rows, width, generator=seeded(seed), dtype=torch.float64)


def test_the_frechet_distance_of_a_cross_and_its_moved_double():
    cross = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    assert frechet_distance(cross, 2 * cross + (3, 4)) == pytest.approx(26.3333, abs=1e-4)


def test_fewer_rows_than_values_are_no_distance_from_themselves():
    assert frechet_distance(normal(20, 512, 0), normal(20, 512, 0)) < 1e-10


@pytest.mark.parametrize(
    ("rows", "frechet", "spread"), [(20, 188, 1.2), (100, 84, 0.3), (1000, 8.6, 0.1)]
)
def test_small_sets_inflate_the_frechet_distance_but_not_kad(rows, frechet, spread):
    first, second = normal(rows, 128, 1), normal(rows, 128, 2)
    assert frechet_distance(first, second) == pytest.approx(frechet, rel=0.05)
    assert abs(kernel_distance(first, second)) < spread


@pytest.mark.parametrize("rows", [(300, 200), (12, 200)])
def test_the_frechet_distance_agrees_with_torchmetrics(rows):
    fid = pytest.importorskip("torchmetrics.image.fid")
    reference, generated = normal(rows[0], 32, 1), normal(rows[1], 32, 2) @ normal(32, 32, 3) + 1
    unchanged = torch.nn.Identity()
    unchanged.num_features = 32
    outside = fid.FrechetInceptionDistance(unchanged)
    outside.update(reference, real=True)
    outside.update(generated, real=False)
    expected = float(outside.compute())
    assert frechet_distance(reference, generated) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("generated", "expected"), [((2, 3), 76.8906), ((2, 4), 36.5211), ((0, 1), -39.3469)]
)
def test_kad_takes_its_width_from_the_reference_and_is_not_clamped(generated, expected):
    found = kernel_distance(np.array([[0], [1]]), np.array(generated)[:, None])
    assert found == pytest.approx(expected, abs=1e-4)


def test_kad_in_blocks_is_kad_at_once(monkeypatch):
    sets = normal(50, 8, 1), normal(40, 8, 2) + 1
    whole = kernel_distance(*sets)
    monkeypatch.setattr(distances, "_BLOCK_ROWS", 7)
    assert kernel_distance(*sets) == pytest.approx(whole)


@quick
@given(*[strategies.integers(2, 40)] * 3, strategies.floats(0.1, 10))
def test_the_distances_follow_a_change_of_axes(first_rows, second_rows, width, scale):
    first, second = normal(first_rows, width, 1), 2 * normal(second_rows, width, 2) + 1
    turn = torch.linalg.qr(normal(width, width, 3)).Q
    moved = scale * first @ turn + 5, scale * second @ turn + 5
    assert frechet_distance(*moved) == pytest.approx(scale**2 * frechet_distance(second, first))
    assert kernel_distance(*moved) == pytest.approx(kernel_distance(first, second), abs=1e-5)


def test_sets_that_have_no_spread_are_refused():
    for distance in (frechet_distance, kernel_distance):
        with pytest.raises(MSTError, match="2 or more"):
            distance(normal(5, 3, 0), normal(1, 3, 0))
    with pytest.raises(MSTError, match="exactly alike"):
        kernel_distance(torch.ones(4, 3), normal(4, 3, 0))


@needs_shared
def test_noise_moves_music_away_from_its_reference():
    real, clean = [], []
    for name in ("hungarian_dance", "lets_go_fishin", "sugar_plum", "vibe_ace"):
        audio = read_audio(SHARED / "music" / f"{name}.ogg")
        rate = audio.sample_rate
        parts = audio.waveform.mean(dim=0, keepdim=True).split(10 * rate, dim=1)
        real += [Audio(part, rate) for part in parts[0:4:2]]
        clean += [Audio(part, rate) for part in parts[1:4:2]]

    def heard(clips, noise_share=0.0):
        hisses = (
            10 * noise(*clip.waveform.shape, 1, seed).waveform for seed, clip in enumerate(clips)
        )
        return torch.stack(
            [
                embed_audio(Audio(c.waveform + noise_share * c.waveform.std() * h, c.sample_rate))
                for c, h in zip(clips, hisses, strict=True)
            ]
        )

    reference, sets = heard(real), [heard(clean, share) for share in (0, 0.1, 1)]
    frechet = [frechet_distance(reference, rows) for rows in sets]
    kernel = [kernel_distance(reference, rows) for rows in sets]
    assert frechet == pytest.approx([0.43, 0.66, 0.95], abs=0.05)
    assert kernel[0] < 3 < kernel[1] < kernel[2]


def test_vggish_hears_a_sine_as_its_reference_front_end_does():
    levels = vggish.log_mel(SINE)
    assert levels.shape == (298, 64)
    assert (levels[0].argmax(), levels[0].max()) == (19, pytest.approx(4.8111, abs=1e-4))
    assert levels[:288].mean() == pytest.approx(-3.4296, abs=1e-4)
    assert vggish.log_mel(0 * SINE).unique().tolist() == pytest.approx([-4.6052], abs=1e-4)


def test_vggishs_front_end_agrees_with_transformers():
    from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

    bands = mel_filter_bank(
        257, 64, 125, 7500, 16_000, mel_scale="kaldi", triangularize_in_mel_space=True
    )
    wave = noise(1, 8000, 16_000).waveform[0]
    mel = spectrogram(
        wave.numpy(), window_function(400), 400, 160, 512, 1, center=False, mel_filters=bands
    )
    assert vggish.log_mel(wave).numpy() == pytest.approx(np.log(mel.T + 0.01), abs=1e-5)


def test_cnn14s_front_end_agrees_with_librosa():
    wave = TUNE.waveform[0, :8000] + noise(1, 8000, 16_000).waveform[0]
    power = librosa.feature.melspectrogram(
        y=wave.numpy(),
        sr=16_000,
        n_fft=512,
        hop_length=160,
        pad_mode="reflect",
        n_mels=64,
        fmin=50,
        fmax=8000,
    )
    expected = librosa.power_to_db(power, top_db=None).T
    assert cnn14.log_mel(wave).numpy() == pytest.approx(expected, abs=1e-3)
    assert cnn14.log_mel(0 * wave).unique().tolist() == [-100]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The two files, and the tensors in each."""
    folder = tmp_path_factory.mktemp("listeners")
    models = MetricModels(folder / "vggish.pth", folder / "cnn14.pth")
    yield models, save_vggish(models.vggish), save_cnn14(models.cnn14)
    for path in folder.iterdir():  # 600 MB
        path.unlink()


def test_vggish_flattens_channels_last_and_has_no_final_relu(saved, monkeypatch):
    models, tensors, _ = saved
    layer = lambda name: (tensors[f"{name}.weight"], tensors[f"{name}.bias"])  # noqa: E731
    x = vggish.log_mel(TUNE.waveform[0])[:192].reshape(2, 1, 96, 64)
    for number in VGGISH_CONVOLUTIONS:
        x = functional.conv2d(x, *layer(f"features.{number}"), padding=1).relu()
        x = x if number in (6, 11) else functional.max_pool2d(x, 2)
    x = x.permute(0, 2, 3, 1).reshape(2, -1)
    for number in (0, 2, 4):
        x = functional.linear(x.relu(), *layer(f"embeddings.{number}"))

    network = vggish.load_vggish(models.vggish)
    monkeypatch.setattr(vggish, "_BATCH", 1)
    torch.testing.assert_close(network(TUNE), x, atol=1e-3, rtol=1e-3)
    assert x.min() < 0
    lengths = [
        len(network(Audio(SINE[None, :end], 16_000))) for end in (48_000, 15_600, 15_599, 99)
    ]
    assert lengths == [3, 1, 0, 0]


def test_cnn14_pools_over_the_whole_clip_even_in_chunks(saved, monkeypatch):
    models, _, tensors = saved

    def normed(x, name):
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(tensors[f"{name}.{part}"] for part in parts))

    audio = tones(C_MAJOR_SCALE, note_s=0.41, rate=16_000, harmonics=5)
    x = cnn14.log_mel(audio.waveform[0])[None, None]
    x = normed(x.transpose(1, 3), "bn0").transpose(1, 3)
    for block in range(1, 7):
        for layer in (1, 2):
            x = functional.conv2d(x, tensors[f"conv_block{block}.conv{layer}.weight"], padding=1)
            x = normed(x, f"conv_block{block}.bn{layer}").relu()
        x = functional.avg_pool2d(x, 1 if block == 6 else 2)
    x = x.mean(dim=3)
    x = functional.linear(x.amax(2) + x.mean(2), tensors["fc1.weight"], tensors["fc1.bias"]).relu()

    network = cnn14.load_cnn14(models.cnn14)
    found = network(audio)
    assert (found.shape, found.min()) == ((1, 2048), 0)
    assert found.equal(network(audio))
    torch.testing.assert_close(found, x, atol=1e-3, rtol=1e-3)
    monkeypatch.setattr(cnn14, "_CHUNK_FRAMES", 192)
    torch.testing.assert_close(network(audio), x, atol=1e-3, rtol=1e-3)
    assert len(network(Audio(SINE[None, :3000], 16_000))) == 0


def test_a_set_records_each_distances_model_and_size(saved, monkeypatch):
    models, *_ = saved
    monkeypatch.setattr("mst_core.metrics.reference.clap_embedding", lambda clip: clip.wave[:512])
    clips = [tones([pitch, pitch + 4], rate=16_000) for pitch in (50, 60, 70)]
    short = tones([60], note_s=0.5)
    scores = score_set([Pair(TUNE, clip) for clip in (*clips, short)], clips, models=models).scores
    assert (scores["fad"].value, scores["fad"].size) == (pytest.approx(0, abs=1e-6), 3)
    assert "1 too short to count; inflated" in scores["fad"].note
    assert (scores["fd"].size, scores["kad"].size) == (4, 4)
    assert scores["fd"].value > 0
    assert scores["fad"].model.startswith("VGGish (vggish.pth, SHA-256 ")
    assert scores["kad"].model.startswith("PANNs CNN14 16 kHz (cnn14.pth")

    alone = score_set([Pair(TUNE, clips[0])], clips, models=models).scores["fd"]
    assert (alone.value, alone.note[:36]) == (None, "each side needs 2 or more embeddings")


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_the_wrong_file_is_named_and_its_code_never_runs(tmp_path):
    path, allowed = tmp_path / "weights.pth", set(torch.serialization.get_safe_globals())
    torch.save({"model": {"logmel_extractor.melW": torch.zeros(513, 64)}}, path)
    with pytest.raises(MSTError, match=r"weights\.pth is a CNN14 for another sample rate"):
        cnn14.load_cnn14(path)
    with pytest.raises(MSTError, match=r"has no features\.0\.weight .* use VGGish's vggish-100"):
        vggish.load_vggish(path)
    torch.save({"model": Runs(tmp_path / "ran")}, path)
    with pytest.raises(MSTError, match="could run code"):
        cnn14.load_cnn14(path)
    assert not (tmp_path / "ran").exists()
    assert set(torch.serialization.get_safe_globals()) == allowed
    save_file({"fc1.bias": torch.ones(2)}, tmp_path / "copy.safetensors")
    assert list(checkpoints.read_tensors(tmp_path / "copy.safetensors")) == ["fc1.bias"]
