"""What a sheet asks the decoder to play."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...features.rolls import LOW_PITCH, PITCHES, Notes, find_notes, peaks
from .latent import PARTS, Sheet, by_trait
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
    gains: Tensor  # (notes,) amplitudes
    written: Notes  # the same notes where the sheet has them
    weights: Tensor  # (notes,): the gains at a level of 1


class Performance(NamedTuple):
    players: list[Player]
    hits: Tensor  # (drums, frames) amplitudes
    kits: dict[str, Tensor]  # each one's share of each frame
    rooms: Tensor  # (3, frames): the fields of `Room`


class Room(NamedTuple):
    tone: float  # -1 (dark) to 1 (bright)
    reverb_s: float
    reverb_level: float


def read_performance(sheet: Sheet) -> Performance:
    """Read an unbatched sheet. Where a trait lies between options, they are layered or averaged.

    Traits may change over time. A note is played by the instruments of the frame where it starts.
    """
    weights = by_trait(sheet.traits.detach().T)
    shares = {t: _shares(TRAITS[t], weights[t]) for t in (*PARTS, "double", "kit", "tone", "space")}
    players = []
    for index, part in enumerate(PARTS):
        notes = _notes(sheet.played[index].detach(), sheet.played[len(PARTS) + index].detach())
        gains = level_gains(notes.mean(sheet.played[-1]))
        layers = {name: share.sqrt() for name, share in shares[part].items()}
        if part == "lead":
            for name, share in shares["double"].items():
                own = layers.get(name, 0 * share)
                layers[name] = own.where(own > 0, _DOUBLE_GAIN * share.sqrt())
            layers.pop("none", None)
        for name, gain in layers.items():
            plays = gain[notes.start] > 0
            written, weight = notes.where(plays), gain[notes.start][plays]
            placed = _in_range(written, name) if part == "lead" else written
            players.append(Player(part, name, placed, gains[plays] * weight, written, weight))
    tone = sum(share * _TONES[name] for name, share in shares["tone"].items())
    space = sum(
        share * torch.tensor(_SPACES[name])[:, None] for name, share in shares["space"].items()
    )
    drums = sheet.drums.detach()
    hits = 2 * peaks(drums, 0.2, 1) * drums.clamp(max=1.2).square()
    return Performance(players, hits, shares["kit"], torch.vstack([tone, space]))  # type: ignore[list-item]


def level_gains(levels: Tensor) -> Tensor:
    """The amplitudes of notes with these mean levels."""
    return levels.clamp(0, 2).square()


def _shares(options: tuple[str, ...], weights: Tensor) -> dict[str, Tensor]:
    """At each frame, the best option and the runner-up if it is close enough to hear.

    `weights` is (frames, options), and the shares of a frame sum to 1.
    """
    top, chosen = weights.topk(2)
    best, second = top.T
    share = torch.where((second > 0.1 * best) & (best > 0), second / (best + second), 0.0)
    shares = torch.stack([1 - share, share], dim=1)
    return {
        options[index]: (shares * (chosen == index)).sum(dim=1)
        for index in chosen[shares > 0].unique().tolist()
    }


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
