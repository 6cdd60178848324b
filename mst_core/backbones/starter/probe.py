"""The chromagram that a sheet will have once played, without playing it."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from ...features.chroma import WINDOW_PERIODS
from ...features.rolls import LOW_PITCH, PITCHES, inside_roll
from ...features.spectrum import FRAME_RATE_HZ, pitch_to_hz
from .decoder import DRUM_GAIN
from .orchestra import Orchestra
from .palette import INSTRUMENTS
from .performance import Performance, Player

_REACH_FRAMES = 100  # how far the analysis window and the reverb smear a note
_FLOOR = 0.01  # an amplitude that every recording has at every pitch


class _Ringing(NamedTuple):
    """One player's notes, cell by cell. A cell is a place in a flattened roll."""

    spectra: Tensor  # (semitones, pitches)
    part: str
    sounding: Tensor  # the cells in which they sound
    sounding_note: Tensor  # which of the part's notes sounds in each
    power: Tensor  # in each of those, at a level of 1


def chroma_predictor(orchestra: Orchestra, performance: Performance) -> Callable[[Tensor], Tensor]:
    """From the played levels, (pitches, frames), to the chroma of `performance`, (12, frames).

    The notes are found once, and the gradient reaches only their levels. So guidance can rebalance
    the notes but never add one. Call it outside inference mode, where `performance` was made too.
    """
    frames = performance.hits.shape[-1]
    drums = torch.zeros(PITCHES, frames)
    for kit, share in performance.kits.items():
        drums += orchestra.kit_outline(kit) @ (DRUM_GAIN * share * performance.hits).square()
    players = [_ringing(orchestra, player, frames) for player in performance.players]
    _, reverb_s, reverb_level = performance.rooms.mean(dim=1).tolist()
    size = next_fast_len(frames + 2 * _REACH_FRAMES, real=True)
    smear = torch.fft.rfft(_smear(round(reverb_s, 1), round(reverb_level, 1)), size)

    def predict(levels: Tensor) -> Tensor:
        power, gains = drums + 0 * levels, performance.gains(levels)
        for notes in players:
            powers = gains[notes.part].square().index_select(0, notes.sounding_note)
            roll = levels.new_zeros(levels.numel()).index_add(
                0, notes.sounding, powers * notes.power
            )
            power = power.addmm(notes.spectra, roll.view(PITCHES, frames))
        smeared = torch.fft.irfft(torch.fft.rfft(power, size) * smear, size)
        smeared = smeared[:, _REACH_FRAMES : _REACH_FRAMES + frames].clamp(min=0)
        # A constant-Q transform weighs each octave 3 dB above the next one up.
        weights = 2 ** (-torch.arange(PITCHES)[:, None] / 24)
        return ((smeared + _FLOOR**2).sqrt() * weights).unflatten(0, (-1, 12)).sum(dim=0)

    return predict


def _ringing(orchestra: Orchestra, player: Player, frames: int) -> _Ringing:
    notes, (spectra, envelopes) = player.notes, orchestra.outline(player.instrument)
    release = INSTRUMENTS[player.instrument].release_s * FRAME_RATE_HZ
    ringing = notes._replace(frames=(notes.frames + int(release / 2)).minimum(frames - notes.start))
    note, row, frame = ringing.cells()
    row = inside_roll(row)
    age = frame - notes.start[note]
    fade = 1e-4 ** ((age - notes.frames[note]).clamp(min=0) / release)
    power = (
        player.weights[note].square() * envelopes[row, age.clamp(max=envelopes.shape[1] - 1)] * fade
    )
    return _Ringing(spectra, player.part, row * frames + frame, player.which[note], power)


@lru_cache(maxsize=8)
def _smear(reverb_s: float, reverb_level: float) -> Tensor:
    """(semitones, taps): how power at one frame spreads, centred on tap `_REACH_FRAMES`."""
    time_s = torch.arange(-_REACH_FRAMES, _REACH_FRAMES + 1) / FRAME_RATE_HZ
    window_s = WINDOW_PERIODS / pitch_to_hz(LOW_PITCH + torch.arange(PITCHES))[:, None]
    window = torch.cos(torch.pi * (time_s / window_s).clamp(-0.5, 0.5)) ** 4
    tail = 10 ** (-6 * time_s.clamp(min=0) / reverb_s) * (time_s > 0)
    return window / window.sum(dim=1, keepdim=True) + reverb_level**2 * tail / tail.sum()
