"""What a sheet asks the decoder to play."""

from typing import NamedTuple

import torch
from torch import Tensor

from .latent import PARTS, TRAIT_FRAMES, Sheet, by_trait
from .layers import LOW_PITCH, PITCHES
from .notes import Notes, find_notes, peaks
from .orchestra import MAX_NOTE_FRAMES
from .palette import INSTRUMENTS, TRAITS

_DOUBLE_GAIN = 0.6
_TONES = {"neutral": 0.0, "dark": -1.0, "warm": -0.5, "bright": 0.5, "brilliant": 1.0}
# (seconds to die away, level beside the direct sound)
_SPACES = {"room": (0.7, 0.3), "dry": (0.3, 0.12), "hall": (1.7, 0.5), "cathedral": (3.2, 0.85)}


class Player(NamedTuple):
    part: str
    instrument: str
    notes: Notes  # rows are pitches
    gains: Tensor  # (notes,) amplitudes, differentiable in the sheet's levels


class Performance(NamedTuple):
    players: list[Player]
    hits: Tensor  # (drums, frames) amplitudes
    kits: dict[str, float]
    tone: float  # -1 (dark) to 1 (bright)
    reverb_s: float
    reverb_level: float


def read_performance(sheet: Sheet) -> Performance:
    """Read an unbatched sheet. Where a trait lies between options, they are layered or averaged."""
    weights = by_trait(sheet.traits[:, :TRAIT_FRAMES].detach().mean(dim=1))
    shares = {trait: _shares(TRAITS[trait], weights[trait]) for trait in TRAITS}
    players = []
    for index, part in enumerate(PARTS):
        notes = _notes(sheet.played[index].detach(), sheet.played[len(PARTS) + index].detach())
        gains = notes.mean(sheet.played[-1]).clamp(0, 2).square()
        layers = {name: share**0.5 for name, share in shares[part].items()}
        if part == "lead":
            for name, share in shares["double"].items():
                layers.setdefault(name, _DOUBLE_GAIN * share**0.5)
            layers.pop("none", None)
        for name, gain in layers.items():
            placed = _in_range(notes, name) if part == "lead" else notes
            players.append(Player(part, name, placed, gains * gain))
    reverb_s, reverb_level = (
        sum(share * _SPACES[name][field] for name, share in shares["space"].items())
        for field in (0, 1)
    )
    tone = sum(share * _TONES[name] for name, share in shares["tone"].items())
    drums = sheet.drums.detach()
    hits = 2 * peaks(drums, 0.2, 1) * drums.clamp(max=1.2).square()
    return Performance(players, hits, shares["kit"], tone, reverb_s, reverb_level)


def _shares(options: tuple[str, ...], weights: Tensor) -> dict[str, float]:
    """The best option, and the runner-up if it is close enough to hear. They sum to 1."""
    (best, second), (first_index, second_index) = (x.tolist() for x in weights.topk(2))
    share = second / (best + second) if second > 0.1 * best > 0 else 0.0
    both = {options[first_index]: 1 - share, options[second_index]: share}
    return {name: share for name, share in both.items() if share}


def _notes(held: Tensor, struck: Tensor) -> Notes:
    starts = peaks(struck, 0.35, 1)
    sounding = (held > 0.5) | starts
    notes = find_notes(sounding, starts)
    # A drone is struck again rather than synthesised without end.
    note, row, frame = notes.cells()
    starts[row, frame] = (frame - notes.start[note]) % MAX_NOTE_FRAMES == 0
    notes = find_notes(sounding, starts)
    return notes.where(notes.frames >= 2)


def _in_range(notes: Notes, instrument: str) -> Notes:
    """Move a whole tune by octaves to suit `instrument`, so that few notes must jump alone."""
    _, low, high, _ = INSTRUMENTS[instrument]
    shifts = torch.tensor([0, 12, -12, 24, -24])[:, None]
    pitch = notes.row + LOW_PITCH + shifts
    outside = (((pitch < low) | (pitch > high)) * notes.frames).sum(dim=1)
    cost = outside + 0.005 * shifts[:, 0].abs() * notes.frames.sum()
    row = notes.row + shifts[cost.argmin()]
    row = torch.where(row < 0, row % 12, row)
    return notes._replace(row=torch.where(row < PITCHES, row, PITCHES - 12 + row % 12))
