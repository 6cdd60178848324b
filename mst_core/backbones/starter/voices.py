"""The synthesiser's voices: each is some partials and some bands of noise, over time."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

SYNTH_RATE_HZ = 44_100
# When a voice's envelopes are sampled: finely at the attack, and evenly once it has settled.
KNOTS_S = torch.cat([torch.zeros(1), (0.002 * 1.16 ** torch.arange(79)).clamp(max=0.04).cumsum(0)])
NOISE_EDGES_HZ = torch.cat([torch.zeros(1), 700 * (28 ** torch.linspace(0.04, 1, 28) - 1)])
_LOOP_KNOTS = 32  # a longer note goes back and forth over these
_SLOWEST_FALL = 0.8  # of a dying note, over half of those
_FLUTTER_BLOCKS = 4096
_STEPS_PER_DB, _FLOOR_DB = 2.5, -90.0
_AMPLITUDES = 10 ** ((torch.arange(256) / _STEPS_PER_DB + _FLOOR_DB) / 20) * (torch.arange(256) > 0)
_BLOCK = 32  # samples between envelope points while synthesising
_STRETCH = 512  # blocks made at a time, which keeps the work in the processor's cache


class Voice(NamedTuple):
    """One note of one instrument, at unit loudness. Envelopes have one column a knot."""

    hertz: Tensor  # (partials,)
    phase: Tensor  # (partials,) at the start, in radians
    level: Tensor  # (partials, knots), from `to_bytes`
    bend: Tensor  # (partials, knots) int8: distance from `hertz`, in units of `bend_cents`
    bend_cents: Tensor  # (partials,)
    rough: Tensor  # (partials,) share of the power that flutters faster than the knots
    noise: Tensor  # (bands, knots): root mean square, from `to_bytes`


def to_bytes(amplitude: Tensor) -> Tensor:
    """Amplitudes as decibels in a byte. 0 is silence."""
    steps = (20 * torch.log10(amplitude + 1e-12) - _FLOOR_DB) * _STEPS_PER_DB
    return steps.round().clamp(0, 255).to(torch.uint8)


def sample_envelopes(envelopes: Tensor, time_s: Tensor) -> Tensor:
    """(rows, knots) -> (rows, times), looping over the last knots for times beyond them."""
    end_s, loop_s = KNOTS_S[-1], KNOTS_S[-1] - KNOTS_S[-1 - _LOOP_KNOTS]
    bounced_s = end_s - loop_s + ((time_s - end_s) % (2 * loop_s) - loop_s).abs()
    time_s = torch.where(time_s > end_s, bounced_s, time_s)
    right = torch.searchsorted(KNOTS_S, time_s).clamp(1, len(KNOTS_S) - 1)
    along = (time_s - KNOTS_S[right - 1]) / (KNOTS_S[right] - KNOTS_S[right - 1])
    by_knot = envelopes.T.contiguous()  # whole rows are much quicker to pick than columns
    before = by_knot.index_select(0, right - 1)
    return before.lerp_(by_knot.index_select(0, right), along[:, None]).T


def amplitudes(voice: Voice, time_s: Tensor, dies: bool = True) -> tuple[Tensor, Tensor]:
    """The partials' and the noise bands' envelopes at `time_s`.

    Past the last knot, a note that `dies` goes on falling as it was, and any other is held.
    """
    levels = _AMPLITUDES[torch.cat([voice.level, voice.noise]).long()]
    if dies and time_s[-1] > KNOTS_S[-1]:
        early, late = levels[:, -_LOOP_KNOTS:].unflatten(1, (2, -1)).norm(dim=(0, 2)) + 1e-9
        half_loop_s = KNOTS_S[-1] - KNOTS_S[-1 - _LOOP_KNOTS // 2]
        steps = (time_s - KNOTS_S[-1]).clamp(min=0) / half_loop_s
        # Far below hearing, so small a number would only be slow to work with.
        fall = ((late / early).clamp(max=_SLOWEST_FALL) ** steps).clamp(min=1e-6)
        out = sample_envelopes(levels, time_s.clamp(max=KNOTS_S[-1])) * fall
    else:
        out = sample_envelopes(levels, time_s)
    return out[: len(voice.hertz)], out[len(voice.hertz) :]


def synthesise(voice: Voice, duration_s: float, dies: bool = True, take: int = 0) -> Tensor:
    """The note, held for at least `duration_s`, at `SYNTH_RATE_HZ`. Each `take` has other noise.

    Where it stops changes no sample before that. Each partial is a steady carrier times a complex
    envelope that is linear within a block, so a stretch of blocks is one matrix product.
    """
    step = voice.hertz.double() * (math.tau / SYNTH_RATE_HZ)
    along = torch.arange(_BLOCK) / _BLOCK
    # A block's second envelope point comes with the phase of the next block's start.
    offsets = torch.arange(_BLOCK) - _BLOCK * torch.arange(2)[:, None, None]
    angles, slopes = (step[:, None] * offsets).float(), torch.stack([1 - along, along])[:, None]
    carriers = (torch.stack([angles.cos(), -angles.sin()], dim=2) * slopes[:, None]).flatten(1, 2)
    cents = voice.bend * voice.bend_cents[:, None].float()
    drift = (torch.exp2(cents / 1200) - 1) * (_BLOCK * step[:, None]).float()  # radians a block
    steady = (torch.arange(_STRETCH + 1)[:, None] * (_BLOCK * step) % math.tau).float()
    flutter, bands = _flutter(voice, take), _noise_bands()

    stretches, phase = [], voice.phase.double()
    for first in range(0, math.ceil(duration_s * SYNTH_RATE_HZ / _BLOCK), _STRETCH):
        time_s = torch.arange(first, first + _STRETCH + 1) * (_BLOCK / SYNTH_RATE_HZ)
        partials, noise = amplitudes(voice, time_s, dies)
        drifts = sample_envelopes(drift, time_s).T
        drifted = drifts.cumsum(0).sub_(drifts)
        turns = (drifted + steady).add_(phase.float())
        phase = (phase + drifted[-1] + _STRETCH * _BLOCK * step) % math.tau
        points = torch.complex(turns.cos().mul_(partials.T), turns.sin().mul_(partials.T))
        points = torch.view_as_real(points.mul_(flutter(first))).flatten(1)
        wave = torch.addmm(points[:-1] @ carriers[0], points[1:], carriers[1])
        own = bands[(first + take * _STRETCH) % len(bands) :][:_STRETCH]
        before, after = (torch.stack([noise.T[:-1], noise.T[1:]], dim=1) @ own).unbind(1)
        stretches.append(wave.add_(torch.lerp(before, after, along)))
    stretches[0][0] *= along
    return torch.cat(stretches).flatten()


def _flutter(voice: Voice, take: int) -> Callable[[int], Tensor]:
    """Complex factors that widen each partial, as many players in unison do.

    The function gives (`_STRETCH` + 1, partials) of them from a block on.
    """
    widths_hz, windows = _flutter_bank()
    rows = torch.searchsorted(widths_hz, 20 + 0.012 * voice.hertz).clamp(max=len(widths_hz) - 1)
    generator = torch.Generator().manual_seed(int(voice.hertz.sum()) + take)
    starts = torch.randint(_FLUTTER_BLOCKS, rows.shape, generator=generator)
    wide, pure = voice.rough.sqrt()[:, None], (1 - voice.rough).sqrt()[:, None]

    def factors(first: int) -> Tensor:
        own = windows[rows, (starts + first) % _FLUTTER_BLOCKS]
        torch.view_as_real(own).flatten(1).mul_(wide)
        own.real.add_(pure)
        return own.T

    return factors


@lru_cache(maxsize=1)
def _flutter_bank() -> tuple[Tensor, Tensor]:
    """Widths in hertz, and for each a looping noise of unit power: (widths, starts, blocks)."""
    widths_hz, generator = 21 * 1.1 ** torch.arange(25), torch.Generator().manual_seed(0)
    spectrum = torch.randn(25, _FLUTTER_BLOCKS, dtype=torch.complex64, generator=generator)
    offsets_hz = torch.fft.fftfreq(_FLUTTER_BLOCKS, _BLOCK / SYNTH_RATE_HZ)
    spectrum *= (offsets_hz / widths_hz[:, None]).square().clamp(max=30).neg().exp()
    noise = torch.fft.ifft(spectrum / spectrum.norm(dim=1, keepdim=True), norm="forward")
    return widths_hz, torch.cat([noise, noise[:, :_STRETCH]], dim=1).unfold(1, _STRETCH + 1, 1)


@lru_cache(maxsize=1)
def _noise_bands() -> Tensor:
    """(blocks, bands, _BLOCK): one fixed, seamlessly looping noise, split into unit-level bands."""
    samples = 2**16
    spectrum = torch.fft.rfft(torch.randn(samples, generator=torch.Generator().manual_seed(0)))
    hertz = torch.fft.rfftfreq(samples, 1 / SYNTH_RATE_HZ)
    inside = (hertz > NOISE_EDGES_HZ[:-1, None].clamp(min=25)) & (hertz <= NOISE_EDGES_HZ[1:, None])
    bands = torch.fft.irfft(spectrum * inside)
    bands *= samples**0.5 / bands.norm(dim=1, keepdim=True)
    return bands.unflatten(1, (-1, _BLOCK)).transpose(0, 1).contiguous()
