"""From a transcript's rolls to the melody, the bass line, the other notes and the drum hits."""

import numpy as np
import torch
from torch import Tensor

from ...leadsheet import CYMBAL, KICK, SNARE, Note
from ..rolls import LOW_PITCH, Notes, delayed, find_notes, nearby_max, peaks
from ..spectrum import FRAME_RATE_HZ, peak_offset
from .frames import SOUNDING, Transcript
from .paths import best_runs
from .transcriber import ROWS

_MIN_LEVEL = 0.15
_SURE = 0.42  # a note counts if its mean probability is over this
_MIN_FRAMES = 3
_ENTRY_GAIN, _ENTRY_WEIGHT, _REST_COST, _REST_BIAS = 0.0, 1.5, 0.5, 0.9
_HIGHEST_BASS, _HIGHEST_LOW_NOTE = 59, 54
_HIT_S = 0.1


def melody_line(melody: Tensor, entry: Tensor) -> tuple[Notes, float]:
    """The likeliest single line with rests through `follow`'s rolls, and its confidence."""
    is_peak = peaks(entry, 0, 3).T
    # With time first, as the search reads them, and in place, as an hour's roll is 60 MB.
    gains, entries = (melody.new_empty(melody.shape[1], 1 + ROWS) for _ in range(2))
    odds = entries[:, 1:].copy_(entry.T).logit_(eps=0.005).mul_(_ENTRY_WEIGHT).add_(_ENTRY_GAIN)
    # A note begins at the peak of its entry, and not again on the slopes around it.
    odds -= gains[:, 1:].copy_(odds).clamp_(min=0).add_(2).masked_fill_(is_peak, 0)
    entries[:, 0], melody = -_REST_COST, torch.maximum(melody, entry)
    gains[:, 0] = (1 - melody.sum(dim=0)).clamp_(min=0.02).log_() - _REST_BIAS
    gains[:, 1:].copy_(melody.T).clamp_(min=1e-3).log_()
    path, starts = best_runs(gains.numpy(), entries.numpy())
    fields = path[starts] - 1, starts, np.diff(starts, append=len(path))
    line = Notes(*map(torch.from_numpy, fields))
    line = line.where((line.row >= 0) & (line.frames >= _MIN_FRAMES))
    return line, float(line.mean(melody).mean()) if len(line.row) else 0.0


def other_notes(heard: Transcript, melody: Notes) -> tuple[Notes, Notes]:
    """The bass line, and every note that is neither of it nor of `melody`."""
    struck = peaks(heard.onset, 0.4, 3)
    notes = find_notes((heard.sounding > SOUNDING) | struck | delayed(struck, 1), struck)
    taken = torch.zeros_like(heard.level)
    taken[melody.cells()[1:]] = 1
    is_sure = (notes.mean(heard.sounding) > _SURE) & (notes.mean(heard.level) > _MIN_LEVEL)
    is_melody = nearby_max(taken, 1)[notes.row, notes.start + (notes.frames - 1).clamp(max=2)] > 0
    notes = notes.where(is_sure & ~is_melody & (notes.frames >= _MIN_FRAMES))
    notes = notes.where(notes.start.argsort(stable=True))
    is_bass = _is_bass(notes, notes.mean(heard.bass), heard.level.shape[1])
    bass = notes.where(is_bass)
    gaps = bass.start.diff(append=bass.start[-1:] + bass.frames[-1:])
    return bass._replace(frames=bass.frames.minimum(gaps.clamp(min=1))), notes.where(~is_bass)


def _is_bass(notes: Notes, by_bassist: Tensor, frames: int) -> Tensor:
    """Each is the lowest of those that begin with it, and a bassist's or else a low bottom note."""
    note, row, frame = notes.cells()
    lowest, lowest_new = torch.full((2, frames), float(ROWS))
    lowest.scatter_reduce_(0, frame, row.float(), "amin")
    pitch = notes.row + LOW_PITCH
    is_played = (by_bassist > 0.5) & (pitch <= _HIGHEST_BASS)
    has_bassist = torch.zeros(frames).index_fill_(0, frame[is_played[note]], 1)
    is_bottom = lowest[notes.start + notes.frames // 3] == notes.row
    is_bottom &= nearby_max(has_bassist, FRAME_RATE_HZ // 2)[notes.start] == 0
    chosen = is_played | is_bottom & (pitch <= _HIGHEST_LOW_NOTE)
    lowest_new.scatter_reduce_(0, notes.start[chosen], notes.row[chosen].float(), "amin")
    return chosen & (-nearby_max(-lowest_new, 2)[notes.start] == notes.row)


def timed(notes: Notes, heard: Transcript, attacks: Tensor) -> list[Note]:
    """Convert notes from frames to seconds. They begin at the interpolated peaks of `attacks`."""
    last = attacks.shape[1] - 1
    around = [attacks[notes.row, (notes.start + step).clamp(0, last)] for step in (-1, 0, 1)]
    starts = (notes.start + peak_offset(*around).double()).clamp(min=0)
    early = notes._replace(frames=notes.frames.clamp(max=FRAME_RATE_HZ // 3))
    levels = early.mean(heard.level).clamp(min=_MIN_LEVEL)
    times_s = torch.stack([starts, notes.start + notes.frames - 0.5]) / FRAME_RATE_HZ
    times_s[1].clamp_(min=times_s[0] + 0.01)
    fields = *times_s.round(decimals=4), notes.row + LOW_PITCH, levels.double().round(decimals=3)
    return sorted(Note(*note) for note in zip(*(field.tolist() for field in fields), strict=True))


def drum_hits(heard: Transcript) -> list[Note]:
    """Kicks, snares and cymbals. A hit's level is the transcriber's certainty of it."""
    drum, frame = peaks(heard.drums, 0.5, 2).nonzero(as_tuple=True)
    fields = frame.tolist(), drum.tolist(), heard.drums[drum, frame].tolist()
    return sorted(
        Note(
            at / FRAME_RATE_HZ,
            at / FRAME_RATE_HZ + _HIT_S,
            (KICK, SNARE, CYMBAL)[row],
            round(level, 3),
        )
        for at, row, level in zip(*fields, strict=True)
    )
