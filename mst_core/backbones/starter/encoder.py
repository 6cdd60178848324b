"""From a lead sheet to the rolls of the starter's latent. It never sees a style."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from ...features.rhythm import onset_strength
from ...features.rolls import (
    LOW_PITCH,
    PITCHES,
    Notes,
    delayed,
    inside_roll,
    nearby_max,
    peaks,
    smoothed,
)
from ...features.spectrum import FRAME_RATE_HZ, peak_offset
from ...leadsheet import LeadSheet, Note
from .latent import PARTS, Sheet, trait_vector
from .palette import DRUMS, nearest_instrument

_MIN_LEVEL = 0.15
_ATTACK_FLOOR = 0.08  # a smaller accent is no attack
_ATTACK_LAG_FRAMES = 0.25  # how long after an attack begins its accent peaks
_LONGEST_BEAT_S = 2.1  # a longer wait is a pause in the music
_KICKS, _SNARES = (35, 36), (37, 38, 39, 40)


def encode(sheet: LeadSheet, wave: Tensor) -> tuple[Sheet, Tensor]:
    """An unbatched sheet of rolls that plays `sheet` as it is. Its `wave` gives the accents.

    `wave` is mono at `RATE_HZ`. Also returns how far from each frame, in frames, an attack there
    really lies.
    """
    strength = onset_strength(wave)
    accent = _accents(strength)
    notes, drums = _note_rolls(sheet, accent), _drum_rolls(sheet.drums, accent)
    # The flickers of hiss or applause are no accents for a band to play.
    accent *= nearby_max(notes[0].amax(dim=0) + drums.amax(dim=0), 5) > 0
    traits = _traits(sheet)[:, None].expand(-1, len(accent))
    rolls = Sheet(notes, _pulse(sheet, accent), as_played(notes), drums, traits)
    exact = peak_offset(delayed(strength, 1), strength, delayed(strength, -1))
    return rolls, exact * peaks(accent, _ATTACK_FLOOR, 2) - _ATTACK_LAG_FRAMES


def as_played(notes: Tensor) -> Tensor:
    """`Sheet.played` for a performance that leaves every note as it is."""
    level, onset, role = notes
    held = (level > 0) & torch.stack([role > 0, role == 0, role < 0])
    played = level.expand(7, *level.shape).clone()  # filled in place, to spare two copies
    played[:3], played[3:6] = held, held
    played[3:6] *= onset
    return played


def _accents(strength: Tensor) -> Tensor:
    """How much each frame's attack stands out, from 0 to 1 for the strongest around it."""
    rise = (strength - 0.8 * smoothed(strength, FRAME_RATE_HZ // 4)).clamp(min=0)
    strongest = smoothed(nearby_max(rise, 2 * FRAME_RATE_HZ), FRAME_RATE_HZ)
    return (rise / strongest.clamp(min=1.0)).clamp(max=1)


def _frames(times_s: Sequence[float], accent: Tensor, reach: int) -> Tensor:
    """The frame of each time, moved to the strongest attack within `reach` if there is one."""
    frames = (torch.tensor(times_s, dtype=torch.float64) * FRAME_RATE_HZ).round().long()
    moves = torch.arange(-reach, reach + 1)
    options = (frames[:, None] + moves).clamp(0, len(accent) - 1)
    pull = (accent * peaks(accent, _ATTACK_FLOOR, 2))[options] * (
        1 - moves.abs() / (2 * reach + 0.1)
    )
    return options.gather(1, (pull + 1e-3 * (moves == 0)).argmax(dim=1, keepdim=True))[:, 0]


def _note_rolls(sheet: LeadSheet, accent: Tensor) -> Tensor:
    """`Sheet.notes`. Where parts share a cell, the melody has it."""
    out = accent.new_zeros(3, PITCHES, len(accent))
    for notes, role in ((sheet.accompaniment, 0), (sheet.bass, -1), (sheet.melody, 1)):
        if not notes:
            continue
        starts_s, ends_s, pitches, levels, _ = zip(*notes, strict=True)
        # Backing notes that begin together in the recording should begin together in the result.
        start, end = _frames(starts_s, accent, 0 if role == 1 else 2), _frames(ends_s, accent, 0)
        row = inside_roll(torch.tensor(pitches) - LOW_PITCH)
        length = (end - start).clamp(min=2).minimum(len(accent) - start)
        note, rows, frames = Notes(row, start, length).cells()
        out[0, rows, frames] = torch.tensor(levels).clamp(_MIN_LEVEL, 1).float()[note]
        out[2, rows, frames] = role
        if role == 1:
            out[1, rows, frames] = 0
        out[1, row, start] = 1
    return out


def _drum_rolls(hits: Sequence[Note], accent: Tensor) -> Tensor:
    """`Sheet.drums`, of which only the kick, the snare and the hat are heard."""
    drums = accent.new_zeros(len(DRUMS), len(accent))
    rows = [0 if hit.pitch in _KICKS else 1 if hit.pitch in _SNARES else 2 for hit in hits]
    frames = _frames([hit.start_s for hit in hits], accent, 0)
    drums[rows, frames] = 0.4 + 0.4 * nearby_max(accent, 1)[frames]
    return drums


def _pulse(sheet: LeadSheet, accent: Tensor) -> Tensor:
    """`Sheet.pulse`. A bar's first beat is strong, and so is the third of four."""
    strong_s, back_s, eighths_s, sixteenths_s = marks_s = [], [], [], []  # type: ignore[var-annotated]
    gaps_s = [after - before for before, after in pairwise(sheet.beats_s)] or [0.5]
    for (time_s, number, metre), gap_s, last_s in zip(
        sheet.beats, gaps_s + gaps_s[-1:], gaps_s[:1] + gaps_s, strict=False
    ):
        count, unit = map(int, metre.split("/"))
        is_compound = unit >= 8 and count % 3 == 0 and count > 3
        beats = count // 3 if is_compound else count
        (strong_s if number % 2 and (number == 1 or number < beats) else back_s).append(time_s)
        gap_s = gap_s if gap_s < _LONGEST_BEAT_S else min(last_s, _LONGEST_BEAT_S)
        eighths = (1 / 3, 2 / 3) if is_compound else (sheet.swing,)
        eighths_s += [time_s + gap_s * place for place in eighths]
        if not is_compound:
            sixteenths_s += [time_s + gap_s * (sheet.swing + half) / 2 for half in (0, 1)]
    pulse = accent.new_zeros(5, len(accent))
    pulse[0] = accent
    for row, times_s, reach in zip(pulse[1:], marks_s, (2, 2, 2, 1), strict=True):
        row[_frames([s for s in times_s if s < sheet.duration_s], accent, reach)] = 1.0
    return pulse


def _traits(sheet: LeadSheet) -> Tensor:
    """The instruments nearest to the General MIDI programs that were heard, and any drums."""
    programs = [sheet.programs.get(part, 0) for part in ("melody", "chords", "bass")]
    choices = dict(zip(PARTS, map(nearest_instrument, programs), strict=True))
    has_drums = len(sheet.drums) > 1.5 * sheet.duration_s or (sheet.drums and not sheet.has_notes)
    return trait_vector({**choices, "groove": "rock" if has_drums else "none"})
