"""The chromagram that a sheet will have once played, without playing it."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from ...features.chroma import WINDOW_PERIODS
from ...features.rolls import LOW_PITCH, PITCHES
from ...features.spectrum import FRAME_RATE_HZ, pitch_to_hz
from .latent import Sheet
from .orchestra import Orchestra
from .palette import INSTRUMENTS
from .performance import Player, level_gains, read_performance

_REACH_FRAMES = 100  # how far the analysis window and the reverb smear a note
_FLOOR = 0.01  # an amplitude that every recording has at every pitch


class _Ringing(NamedTuple):
    """One player's notes, cell by cell. A cell is a place in a flattened roll."""

    spectra: Tensor  # (semitones, pitches)
    written: Tensor  # the cells whose levels the notes take
    written_note: Tensor
    frames: Tensor  # (notes,)
    sounding: Tensor  # the cells in which they sound
    sounding_note: Tensor
    power: Tensor  # in each of those, at a level of 1


def chroma_predictor(orchestra: Orchestra, sheet: Sheet) -> Callable[[Tensor], Tensor]:
    """For an unbatched sheet: from its played levels, (pitches, frames), to (12, frames).

    The notes are found once, and the gradient reaches only their levels. So guidance can rebalance
    the notes but never add one.
    """
    frames = sheet.played.shape[-1]
    with torch.inference_mode(False):  # autograd keeps these
        performance = read_performance(sheet)
        drums = torch.zeros(PITCHES, frames)
        for kit, share in performance.kits.items():
            drums += orchestra.kit_outline(kit) @ (share * performance.hits).square()
        players = [_ringing(orchestra, player, frames) for player in performance.players]
        _, reverb_s, reverb_level = performance.rooms.mean(dim=1).tolist()
        size = next_fast_len(frames + 2 * _REACH_FRAMES, real=True)
        smear = torch.fft.rfft(_smear(round(reverb_s, 1), round(reverb_level, 1)), size)

    def predict(levels: Tensor) -> Tensor:
        power, cells = drums + 0 * levels, levels.flatten()
        for notes in players:
            sums = cells.new_zeros(len(notes.frames))
            sums = sums.index_add(0, notes.written_note, cells.index_select(0, notes.written))
            powers = level_gains(sums / notes.frames).square().index_select(0, notes.sounding_note)
            roll = torch.zeros_like(cells).index_add(0, notes.sounding, powers * notes.power)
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
    age = frame - notes.start[note]
    fade = 1e-4 ** ((age - notes.frames[note]).clamp(min=0) / release)
    power = player.weights[note].square() * envelopes[row, age] * fade
    written_note, written_row, written_frame = player.written.cells()
    written = written_row * frames + written_frame
    return _Ringing(spectra, written, written_note, notes.frames, row * frames + frame, note, power)


@lru_cache(maxsize=8)
def _smear(reverb_s: float, reverb_level: float) -> Tensor:
    """(semitones, taps): how power at one frame spreads, centred on tap `_REACH_FRAMES`."""
    time_s = torch.arange(-_REACH_FRAMES, _REACH_FRAMES + 1) / FRAME_RATE_HZ
    window_s = WINDOW_PERIODS / pitch_to_hz(LOW_PITCH + torch.arange(PITCHES))[:, None]
    window = torch.cos(torch.pi * (time_s / window_s).clamp(-0.5, 0.5)) ** 4
    tail = 10 ** (-6 * time_s.clamp(min=0) / reverb_s) * (time_s > 0)
    return window / window.sum(dim=1, keepdim=True) + reverb_level**2 * tail / tail.sum()
