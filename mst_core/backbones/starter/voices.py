"""The synthesiser's voices: each is some partials and some bands of noise, over time."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

SYNTH_RATE_HZ = 44_100
# When a voice's envelopes are sampled: finely at the attack, and evenly once it has settled.
KNOTS_S = torch.cat([torch.zeros(1), (0.002 * 1.16 ** torch.arange(79)).clamp(max=0.04).cumsum(0)])
NOISE_EDGES_HZ = torch.cat([torch.zeros(1), 700 * (28 ** torch.linspace(0.04, 1, 28) - 1)])
_LOOP_KNOTS = 32  # a longer note goes back and forth over these
_STEPS_PER_DB, _FLOOR_DB = 2.5, -90.0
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


def from_bytes(steps: Tensor) -> Tensor:
    return 10 ** ((steps / _STEPS_PER_DB + _FLOOR_DB) / 20) * (steps > 0)


def sample_envelopes(envelopes: Tensor, time_s: Tensor) -> Tensor:
    """(rows, knots) -> (rows, times), looping over the last knots for times beyond them."""
    end_s, loop_s = KNOTS_S[-1], KNOTS_S[-1] - KNOTS_S[-1 - _LOOP_KNOTS]
    bounced_s = end_s - loop_s + ((time_s - end_s) % (2 * loop_s) - loop_s).abs()
    time_s = torch.where(time_s > end_s, bounced_s, time_s)
    right = torch.searchsorted(KNOTS_S, time_s).clamp(1, len(KNOTS_S) - 1)
    along = (time_s - KNOTS_S[right - 1]) / (KNOTS_S[right] - KNOTS_S[right - 1])
    by_knot = envelopes.T.contiguous()  # whole rows are much quicker to pick than columns
    before, after = by_knot.index_select(0, right - 1), by_knot.index_select(0, right)
    return torch.lerp(before, after, along[:, None]).T


def amplitudes(voice: Voice, time_s: Tensor) -> tuple[Tensor, Tensor]:
    """The partials' and the noise bands' envelopes at `time_s`. A dying note goes on dying."""
    levels = from_bytes(torch.cat([voice.level, voice.noise]))
    early, late = levels[:, -_LOOP_KNOTS:].unflatten(1, (2, -1)).norm(dim=(0, 2)) + 1e-9
    if late > 0.8 * early:
        out = sample_envelopes(levels, time_s)
    else:
        half_loop_s = KNOTS_S[-1] - KNOTS_S[-1 - _LOOP_KNOTS // 2]
        fall = (late / early) ** ((time_s - KNOTS_S[-1]).clamp(min=0) / half_loop_s)
        out = sample_envelopes(levels, time_s.clamp(max=KNOTS_S[-1])) * fall
    return out[: len(voice.hertz)], out[len(voice.hertz) :]


def synthesise(
    voice: Voice, duration_s: float, needed_s: float = math.inf, take: int = 0
) -> Tensor:
    """The note, held for at least `duration_s`, at `SYNTH_RATE_HZ`.

    It may stop once `needed_s` has been made. Where it stops changes no sample before that.
    Each `take` has other noise.
    """
    blocks = math.ceil(duration_s * SYNTH_RATE_HZ / _BLOCK)
    flutter, bends = (
        _flutter(voice, blocks + 1, take).T,
        voice.bend * voice.bend_cents[:, None].float(),
    )
    pure_step = voice.hertz.double() * (math.tau / SYNTH_RATE_HZ)
    phase, within = voice.phase.double(), torch.arange(_BLOCK, dtype=torch.float32)

    def mix(envelopes: Tensor, carriers: Tensor) -> Tensor:
        """(blocks + 1, rows) and (blocks, rows, _BLOCK) -> (blocks, _BLOCK)."""
        before, after = (torch.stack([envelopes[:-1], envelopes[1:]], dim=1) @ carriers).unbind(1)
        return torch.lerp(before, after, within / _BLOCK)

    stretches = []
    for first in range(0, math.ceil(min(blocks, needed_s * SYNTH_RATE_HZ / _BLOCK)), _STRETCH):
        count = min(_STRETCH, blocks - first)
        time_s = torch.arange(first, first + count + 1) * (_BLOCK / SYNTH_RATE_HZ)
        partials, noise = amplitudes(voice, time_s)
        factors = flutter[first : first + count + 1].contiguous()
        turns = factors[1:] * factors[:-1].conj()
        step = pure_step * torch.exp2(sample_envelopes(bends, time_s[:-1]).T / 1200)
        step += torch.atan2(turns.imag.contiguous(), turns.real.contiguous()) / _BLOCK
        ends = step.cumsum(0) * _BLOCK + phase
        start, phase = ((ends - step * _BLOCK) / math.tau).frac_() * math.tau, ends[-1]
        waves = torch.addcmul(start.float(), step.float(), within[:, None, None]).cos_()
        bands = _noise_bands()[(first + 3 * take * _STRETCH) % len(_noise_bands()) :][:count]
        tones = mix(partials.T * factors.abs(), waves.permute(1, 2, 0))
        stretches.append(tones + mix(noise.T, bands))
    wave = torch.cat(stretches).flatten()
    wave[:_BLOCK] *= within / _BLOCK
    return wave


def _flutter(voice: Voice, blocks: int, take: int) -> Tensor:
    """(partials, blocks) complex factors that widen each partial, as many players in unison do."""
    size = 1 << blocks.bit_length()
    generator = torch.Generator().manual_seed(int(voice.hertz.sum()) + take)
    spectrum = torch.randn(len(voice.hertz), size, dtype=torch.complex64, generator=generator)
    offsets_hz = torch.fft.fftfreq(size, _BLOCK / SYNTH_RATE_HZ)
    # Past the floor the bell is nothing to hear, and so small a number is slow to work with.
    shape = (
        (offsets_hz / (20 + 0.012 * voice.hertz[:, None])).square_().clamp_(max=30).neg_().exp_()
    )
    rough = voice.rough[:, None]
    spectrum *= shape * (rough.sqrt() / shape.norm(dim=1, keepdim=True))
    spectrum[:, :1] += (1 - rough).sqrt()
    return torch.fft.ifft(spectrum, norm="forward")[:, :blocks]


@lru_cache(maxsize=1)
def _noise_bands() -> Tensor:
    """(blocks, bands, _BLOCK): one fixed, seamlessly looping noise, split into unit-level bands."""
    samples = 2**17
    spectrum = torch.fft.rfft(torch.randn(samples, generator=torch.Generator().manual_seed(0)))
    hertz = torch.fft.rfftfreq(samples, 1 / SYNTH_RATE_HZ)
    inside = (hertz > NOISE_EDGES_HZ[:-1, None].clamp(min=25)) & (hertz <= NOISE_EDGES_HZ[1:, None])
    bands = torch.fft.irfft(spectrum * inside)
    bands /= bands.std(dim=1, keepdim=True)
    return bands.unflatten(1, (-1, _BLOCK)).transpose(0, 1).contiguous()
