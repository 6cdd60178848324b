"""Fitting the synthesiser's partials and noise to notes played on soundfonts."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.signal import butter, find_peaks, lfilter
from torch import Tensor
from tqdm import tqdm

from ...backbones.starter.palette import INSTRUMENTS, KIT, KITS
from ...backbones.starter.voices import (
    KNOTS_S,
    NOISE_EDGES_HZ,
    SYNTH_RATE_HZ,
    Voice,
    amplitudes,
    sample_envelopes,
    to_bytes,
)
from ...features.spectrum import pitch_to_hz
from ..hearing.render import Soundfont
from ..hearing.song import Part, PlayedNote
from .analogue import PATCHES, play_patch

_NOTE_S, _SPAN_S = 3.0, 4  # the span leaves room for the filters' ringing
_ENVELOPE_RATE_HZ = 2000
_MAX_PARTIALS = 72
_THUMP_HZ, _HIGHEST_HEAD_HZ = 130.0, 400.0
_SEMITONES_APART = 5  # notes between two voices are resampled from the nearer
# These sound better on MuseScore's soundfont. The others are fitted to the first one given.
_FROM_MUSESCORE = frozenset({"piano", "violin", "cello", "music box", "harp"})


def fit_voices(soundfonts: Sequence[Path]) -> dict[str, Tensor]:
    """Every voice's tensors, named instrument/pitch/field or kit/drum/field."""
    first = Soundfont(soundfonts[0], SYNTH_RATE_HZ)
    musescore = [Soundfont(p, SYNTH_RATE_HZ) for p in soundfonts if "MuseScore" in p.name]
    voices = {}
    for name, (program, low, high, _) in tqdm(INSTRUMENTS.items(), desc="voices"):
        font = musescore[0] if musescore and name in _FROM_MUSESCORE else first
        for pitch in range(low + 2, high + 3, _SEMITONES_APART):
            if program is None:
                wave = play_patch(PATCHES[name], pitch, _NOTE_S).numpy()
            elif name == "piano" and musescore:
                wave = _musescore_piano(font, pitch)
            else:
                wave = font.play([PlayedNote(0, _NOTE_S, pitch, 96, Part.LEAD)], program, _NOTE_S)
            if wave.any():  # soundfonts leave out notes that the real instrument cannot play
                voices[f"{name}/{pitch}"] = fit_note(torch.from_numpy(wave).float(), pitch)
    return as_tensors(voices | fit_kits(first))


def fit_kits(font: Soundfont) -> dict[str, Voice]:
    """Each drum of each kit, unless it is the standard kit's, which is then played for it."""
    voices, standard = {}, dict[str, np.ndarray]()
    for kit, program in KITS.items():
        for name, drum in KIT.items():
            wave = font.play([PlayedNote(0, _NOTE_S, drum.key, 110, Part.DRUMS)], program, _NOTE_S)
            usual = standard.setdefault(name, wave)
            is_own = wave is usual or not np.allclose(wave, usual, atol=1e-3 * np.abs(wave).max())
            if is_own and wave.any():
                voices[f"{kit}/{name}"] = fit_drum(torch.from_numpy(wave))
    return voices


def as_tensors(voices: Mapping[str, Voice]) -> dict[str, Tensor]:
    return {
        f"{name}/{field}": tensor
        for name, voice in voices.items()
        for field, tensor in voice._asdict().items()
    }


def _musescore_piano(font: Soundfont, pitch: int) -> np.ndarray:
    """Its filter opens with velocity, which tinysoundfont ignores, leaving it muffled and rumbling."""
    wave = font.play([PlayedNote(0, _NOTE_S, pitch, 60, Part.LEAD)], 0, _NOTE_S)
    shut, opened = (butter(2, hertz, fs=SYNTH_RATE_HZ)[1] for hertz in (300, 1200))
    rumble_hz = 0.6 * float(pitch_to_hz(torch.tensor(pitch)))
    return lfilter(*butter(2, rumble_hz, "highpass", fs=SYNTH_RATE_HZ), lfilter(shut, opened, wave))


def fit_note(wave: Tensor, pitch: int) -> Voice:
    """Partials are found rather than assumed: bells, pianos and organs are not harmonic."""
    # A sample that swells slowly, or starts with a click of the key, would sound late.
    loud = wave[: SYNTH_RATE_HZ // 4].abs()
    wave = wave[max(0, int((loud > 0.2 * loud.max()).nonzero()[0]) - 64) :]
    root_hz = float(pitch_to_hz(torch.tensor(pitch)))
    centres = _strongest_peaks(wave, 0.4 * root_hz, 0.45 * root_hz, _MAX_PARTIALS)
    gaps = centres.diff(prepend=torch.zeros(1), append=torch.tensor([math.inf]))
    reach = torch.minimum(torch.minimum(gaps[:-1], gaps[1:]) / 2, 50 + 0.03 * centres)
    return _in_tune(_fit(_at_unit_level(wave, 0.2), centres, reach), root_hz)


def _in_tune(voice: Voice, root_hz: float) -> Voice:
    """Samples are up to a quarter tone off; centre the low harmonics on the written pitch."""
    time_s = torch.linspace(0.04, 0.6, 29)
    ratio = voice.hertz[:, None] / root_hz
    cents = 1200 * torch.log2(ratio / ratio.round().clamp(min=1))
    cents = cents + sample_envelopes(voice.bend * voice.bend_cents[:, None], time_s)
    weight = amplitudes(voice, time_s)[0].square() * (cents.abs() < 50) * (ratio < 6.5)
    error = (cents * weight).sum() / (weight.sum() + 1e-9)
    return voice._replace(hertz=voice.hertz * 2 ** (-error / 1200))


def fit_drum(wave: Tensor) -> Voice:
    """One wide partial follows the falling thump; narrow ones take the ringing above it."""
    body = torch.fft.rfft(wave, SYNTH_RATE_HZ).abs()  # one bin a hertz
    loudest_hz = float(body.argmax())
    # A small drum's lowest mode holds its pitch, and the next lies close above it.
    is_small = _THUMP_HZ < loudest_hz < _HIGHEST_HEAD_HZ
    thump_hz, width_hz = (loudest_hz, 70.0) if is_small else (_THUMP_HZ, _THUMP_HZ)
    # What still rings after half a second, and has no thump, is metal, with many more modes.
    late = wave[SYNTH_RATE_HZ // 2 :].square().sum() / wave.square().sum()
    count, apart_hz = (40, 60) if late > 0.03 and loudest_hz > 2 * _THUMP_HZ else (10, 100)
    ringing = _strongest_peaks(wave, thump_hz + width_hz + 25, apart_hz, count)
    centres = torch.cat([torch.tensor([thump_hz]), ringing])
    reach = torch.cat([torch.tensor([width_hz]), torch.full_like(ringing, 25.0)])
    voice = _fit(_at_unit_level(wave, 0.05), centres, reach)
    return voice._replace(rough=voice.rough * (centres > thump_hz))


def _at_unit_level(wave: Tensor, window_s: float) -> Tensor:
    size = int(window_s * SYNTH_RATE_HZ)
    return wave / wave.unfold(0, size, size // 4).square().mean(dim=1).max().sqrt()


def _strongest_peaks(wave: Tensor, low_hz: float, apart_hz: float, count: int) -> Tensor:
    time_s = torch.arange(len(wave)) / SYNTH_RATE_HZ
    window = (time_s / 0.01).clamp(max=1) * torch.exp(-3 * time_s)
    level = torch.fft.rfft(wave * window, _SPAN_S * SYNTH_RATE_HZ).abs()
    level[: int(low_hz * _SPAN_S)] = level[14_000 * _SPAN_S :] = 0
    bins, _ = find_peaks(
        level.numpy(), height=float(level.max()) * 10 ** (-66 / 20), distance=apart_hz * _SPAN_S
    )
    found = torch.from_numpy(bins)
    # Without the tilt, a low note would spend every partial below the band that makes it bright.
    chosen = found[(level[found] * found.sqrt()).argsort(descending=True)[:count]]
    return chosen.sort().values / _SPAN_S


def _fit(wave: Tensor, centres_hz: Tensor, reach_hz: Tensor) -> Voice:
    """Each partial is the band within `reach_hz` of its centre; the rest is noise."""
    spectrum = torch.fft.rfft(wave, _SPAN_S * SYNTH_RATE_HZ, norm="forward")
    points = _SPAN_S * _ENVELOPE_RATE_HZ
    offsets = torch.fft.fftfreq(points, 1 / points).round().long()
    bins = ((centres_hz * _SPAN_S).long()[:, None] + offsets).clamp(min=0)
    edge = ((1 - offsets.abs() / (reach_hz[:, None] * _SPAN_S)) / 0.4).clamp(0, 1)
    taken = spectrum[bins] * torch.sin(edge * math.pi / 2) ** 2
    bands = 2 * torch.fft.ifft(taken, norm="forward")

    turn = _at_knots(bands.roll(-1, dims=1) * bands.conj(), _ENVELOPE_RATE_HZ)
    hertz = centres_hz[:, None] + turn.angle() * _ENVELOPE_RATE_HZ / math.tau
    cents = 1200 * torch.log2(hertz.clamp(min=20) / centres_hz[:, None])
    bend_cents = (cents.abs().amax(dim=1) / 127).clamp(min=0.25)

    # What the knots cannot follow, leaving out the attack, is played as a random flutter.
    power = _at_knots(bands.abs().square(), _ENVELOPE_RATE_HZ)
    time_s = torch.arange(int(KNOTS_S[-1] * _ENVELOPE_RATE_HZ)) / _ENVELOPE_RATE_HZ
    settled = slice(_ENVELOPE_RATE_HZ // 10, None)
    smooth = sample_envelopes(power.sqrt(), time_s)[:, settled]
    error = bands.abs()[:, : len(time_s)][:, settled] - smooth
    rough = (4 * error.square().sum(dim=1) / (smooth.square().sum(dim=1) + 1e-20)).clamp(max=1)

    rest = spectrum.index_add(0, bins.flatten(), -taken.flatten())
    rest_hz = torch.arange(len(rest)) / _SPAN_S
    # The bands overlap softly: a hard edge would ring, smearing each attack into a long hiss.
    low, high = NOISE_EDGES_HZ[:-1, None], NOISE_EDGES_HZ[1:, None]
    inside = torch.cos(((rest_hz - low) / (high - low) - 0.5).clamp(-1, 1) * math.pi / 2)
    noise = torch.fft.ifft(2 * rest * inside, _SPAN_S * SYNTH_RATE_HZ, norm="forward")
    return Voice(
        hertz=centres_hz,
        phase=bands[:, 0].angle(),
        level=to_bytes(power.sqrt()),
        bend=(cents / bend_cents[:, None]).round().to(torch.int8),
        bend_cents=bend_cents,
        rough=rough,
        noise=to_bytes(_at_knots(noise.abs().square() / 2, SYNTH_RATE_HZ).sqrt()),
    )


def _at_knots(rows: Tensor, rate_hz: int) -> Tensor:
    """The mean of each row around each knot."""
    middles_s = (KNOTS_S[1:] + KNOTS_S[:-1]) / 2
    edges = (torch.cat([KNOTS_S[:1], middles_s, KNOTS_S[-1:]]) * rate_hz).round().long()
    spans = rows[:, : edges[-1]].split(edges.diff().tolist(), dim=1)
    return torch.stack([span.mean(dim=1) for span in spans], dim=1)
