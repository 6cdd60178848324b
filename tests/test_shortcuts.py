"""Each quick way of doing something gives what the plain way, or a library, gives."""

from concurrent.futures import ThreadPoolExecutor

import librosa
import numpy as np
import pytest
import torch
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import fftconvolve
from support import lufs, noise
from torch.nn import functional

from mst_core import Audio
from mst_core.audio import loudness, read
from mst_core.audio.conform import mono, resample
from mst_core.audio.cores import side_by_side
from mst_core.audio.filters import Convolution, Overlap
from mst_core.audio.levels import apply_gain, moving_max, moving_mean
from mst_core.audio.loudness import CEILING, limit, loudness_lufs
from mst_core.backbones.starter.backbone import SHIPPED, load_part
from mst_core.backbones.starter.orchestra import Orchestra
from mst_core.backbones.starter.voices import KNOTS_S, NOISE_EDGES_HZ, Voice, synthesise, to_bytes
from mst_core.features.hearing import forget_hearing, hear, transcriber
from mst_core.features.hearing.frames import transcribe
from mst_core.features.layers import RollBlock, half_precision
from mst_core.features.rolls import PITCHES
from mst_core.features.spectrum import (
    RATE_HZ,
    magnitudes,
    mel_db,
    mel_filters,
    pitch_spectrogram,
    pitch_to_hz,
)
from mst_core.files import DEMO_CLIP


@pytest.fixture(scope="module")
def wave(demo):
    return mono(demo, RATE_HZ)


@pytest.mark.parametrize("scale", [(16_000, 512, 64, 50, 8000), (44_100, 2048, 128, 1500, 16_000)])
def test_mel_filters_are_librosas(scale):
    expected = librosa.filters.mel(
        **dict(zip(("sr", "n_fft", "n_mels", "fmin", "fmax"), scale, strict=True))
    )
    torch.testing.assert_close(
        mel_filters(*scale), torch.from_numpy(expected), atol=1e-8, rtol=1e-5
    )


def test_the_mel_spectrum_is_the_plain_one(wave):
    bands = torch.from_numpy(librosa.filters.mel(sr=RATE_HZ, n_fft=1024, n_mels=80))
    power = bands @ magnitudes(wave, 1024).square()
    expected = 10 * torch.log10(power + 1e-7 * power.max())
    torch.testing.assert_close(mel_db(wave), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("size", [1024, 8192])
def test_pitch_bands_leave_out_only_zeros(size):
    waves, pitches = noise(2, 3000, RATE_HZ).waveform, torch.arange(11.2, 144, 1 / 3)
    centres = pitch_to_hz(pitches)[:, None] * size / RATE_HZ
    reach = (centres * (2 ** (float(pitches[1] - pitches[0]) / 12) - 1)).clamp(min=1)
    bands = (1 - (torch.arange(size // 2 + 1) - centres).abs() / reach).clamp(min=0)
    expected = (bands @ magnitudes(waves, size).square()).sqrt()
    torch.testing.assert_close(pitch_spectrogram(waves, size, pitches), expected)


def test_a_roll_block_and_its_gradients_are_those_of_its_formula():
    torch.manual_seed(0)
    block, x = RollBlock(8, 3), torch.randn(2, PITCHES, 7, 8, requires_grad=True)
    torch.nn.init.normal_(block.out.weight)
    taps = functional.pad(block.norm(x), (0, 0, 3, 3))
    h = functional.gelu(block.along_time(torch.cat([taps[:, :, n : n + 7] for n in (0, 3, 6)], -1)))
    kernels = block.along_pitch[:, torch.arange(PITCHES) - torch.arange(PITCHES)[:, None] + 83]
    h = block.expand(torch.cat([h, torch.einsum("cqp,bptc->bqtc", kernels, h)], -1))
    results = block(x), x + block.out(h[..., :8] * functional.silu(h[..., 8:]))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(y.mean(), [x, *block.parameters()]) for y in results)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    with torch.autocast("cpu", torch.bfloat16):
        assert (block(x) - results[1]).norm() < 0.02 * results[1].norm()


@pytest.mark.parametrize("has_it", [False, True])
def test_half_precision_is_only_for_a_cpu_that_has_it(has_it, monkeypatch):
    found = {"avx512_bf16": has_it}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: found, raising=False)
    for device in ("cpu", "cuda"):
        with half_precision(torch.device(device)):
            is_half = (torch.eye(2) @ torch.eye(2)).dtype == torch.bfloat16
        assert is_half == (has_it and device == "cpu" and torch.backends.mkldnn.is_available())


def test_half_precision_hears_nearly_all_the_same_notes(demo, monkeypatch):
    def onsets():
        forget_hearing()
        sheet = hear(demo)
        forget_hearing()  # or other tests would get what was heard here
        notes = sheet.melody + sheet.bass + sheet.accompaniment
        return {(note.pitch, round(4 * note.start_s)) for note in notes}

    usual = onsets()
    monkeypatch.setattr(transcriber, "half_precision", lambda _: torch.no_grad())
    assert len(usual ^ onsets()) < 0.05 * len(usual)


def test_a_steady_partial_is_a_cosine_however_far_it_is_bent():
    knots = len(KNOTS_S)
    level, cents = to_bytes(torch.ones(1, knots)), torch.full((1, knots), 40, dtype=torch.int8)
    silent = torch.zeros(len(NOISE_EDGES_HZ) - 1, knots, dtype=torch.uint8)
    one = torch.ones(1)
    wave = synthesise(Voice(1000 * one, 0.3 * one, level, cents, one, 0 * one, silent), 2.0)
    expected = np.cos(2 * np.pi * 1000 * 2 ** (40 / 1200) * np.arange(len(wave)) / 44_100 + 0.3)
    np.testing.assert_allclose(wave[32:], expected[32:], atol=5e-3)


def test_a_note_is_the_same_whatever_was_played_before():
    fresh, used = (Orchestra(load_part(SHIPPED, "voices")) for _ in range(2))
    for duration_s in (0.1, 1.3):
        used.note("violin", 69, 0.0, duration_s)
    assert np.array_equal(*(one.note("violin", 69, 0.0, 0.5) for one in (fresh, used)))


@pytest.mark.parametrize("duration_s", [30.0, 30.36, 64.7])
def test_loudness_in_parts_is_that_of_the_whole(duration_s):
    samples = round(duration_s * 11_025)
    swell = torch.linspace(0, 9, samples).sin() ** 8  # both gates have work to do
    audio = Audio(noise(2, samples, 11_025).waveform * swell, 11_025)
    assert loudness_lufs(audio) == pytest.approx(lufs(audio), abs=0.1)


@pytest.mark.parametrize("rate", [8000, 44_100, 96_000])
@pytest.mark.parametrize("hertz", [33, 57.3, 220, 3000])
def test_loudness_weights_each_frequency_as_a_meter_with_filters_does(hertz, rate):
    audio = Audio(torch.sin(2 * torch.pi * hertz / rate * torch.arange(2 * rate))[None], rate)
    assert loudness_lufs(audio) == pytest.approx(lufs(audio), abs=0.25)


def test_gains_are_interpolated_linearly():
    gains, wave = np.random.default_rng(0).random(1301), torch.ones(1, 1300 * 441 - 7)
    apply_gain(wave, gains, 441)
    expected = np.interp(np.arange(wave.shape[1]) / 441, np.arange(1301), gains)
    np.testing.assert_allclose(wave[0], expected, atol=1e-6)


@pytest.mark.parametrize("reach", [0, 1, 5, 40])
def test_moving_filters_are_scipys(reach):
    values = np.random.default_rng(0).random(30)
    for ours, theirs in ((moving_max, maximum_filter1d), (moving_mean, uniform_filter1d)):
        np.testing.assert_allclose(
            ours(values, reach), theirs(values, 2 * reach + 1, mode="nearest")
        )


@pytest.mark.parametrize("samples", [1, 700, 100_001])
@pytest.mark.parametrize("taps", [1, 3000, 40_000])
def test_a_convolution_in_pieces_is_that_of_the_whole(samples, taps):
    dry, response = noise(1, 2 * samples, 8000).waveform, noise(2, taps, 8000, 1).waveform
    convolution, overlap = Convolution(response), Overlap()
    wet = torch.cat([overlap(convolution(piece), samples) for piece in dry.split(samples, 1)], 1)
    np.testing.assert_allclose(wet, fftconvolve(dry, response)[:, : 2 * samples], atol=1e-4)


def test_the_limiter_holds_every_peak_with_a_gain_that_never_jumps():
    wave = torch.full((1, 600_000), 0.5)
    wave[0, [0, 7990, 16_100, 2**19 + 3, 599_999]] = 2.0
    limited = limit(Audio(wave, 8000)).waveform
    assert limited[wave > 1].tolist() == pytest.approx([CEILING] * 5)
    assert (limited / wave).diff().abs().max() < 0.01


@pytest.mark.parametrize(("rate", "samples"), [(44_100, 600_001), (8_000, 2**18), (48_000, 4_800)])
def test_mixing_down_in_pieces_gives_what_resampling_the_whole_does(rate, samples):
    audio = noise(2, samples, rate)
    whole = resample(audio.waveform.mean(dim=0), rate, RATE_HZ)
    torch.testing.assert_close(mono(audio, RATE_HZ), whole, atol=1e-6, rtol=0)


def test_a_file_read_in_many_blocks_is_the_same(demo, monkeypatch):
    monkeypatch.setattr(read, "_BLOCK_SAMPLES", 30_000)
    assert read.read_audio(DEMO_CLIP).waveform.equal(demo.waveform)


@pytest.mark.parametrize("steps", [1, 37, 600])
def test_the_limiter_in_pieces_is_that_of_the_whole(steps, monkeypatch):
    audio = Audio(noise(2, 3000, 8000).waveform ** 3, 8000)
    ceiling = 0.2 * float(audio.waveform.max())
    whole = limit(audio, ceiling).waveform
    monkeypatch.setattr(loudness, "_STEPS_AT_A_TIME", steps)
    torch.testing.assert_close(limit(audio, ceiling).waveform, whole)


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("pieces", "share"), [(1, 4), (2, 2), (9, 1)])
def test_workers_share_out_the_threads_and_leave_others_theirs(pieces, share, four_threads):
    found = side_by_side(lambda piece: (piece, torch.get_num_threads()), range(pieces))
    assert found == [(piece, share) for piece in range(pieces)]
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 4


def test_chunks_are_transcribed_alike_side_by_side_and_in_turn(four_threads, monkeypatch):
    monkeypatch.setenv("MST_FLOAT32", "1")
    torch.manual_seed(0)
    network = transcriber.Transcriber(8, [(1, 1, 8)]).requires_grad_(False)
    wave = noise(1, 30 * RATE_HZ, RATE_HZ).waveform[0]
    shared = transcribe(network, wave, 0.0)
    torch.set_num_threads(1)
    torch.testing.assert_close(shared, transcribe(network, wave, 0.0), atol=2e-3, rtol=2e-3)
