"""From piano rolls, (rows, frames), to separate notes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..leadsheet import Note

LOW_PITCH = 24  # C1
PITCHES = 84


class Notes(NamedTuple):
    """One entry a note, ordered by row and then by time."""

    row: Tensor
    start: Tensor
    frames: Tensor

    def where(self, keep: Tensor) -> "Notes":
        return Notes(*(field[keep] for field in self))

    def cells(self) -> tuple[Tensor, Tensor, Tensor]:
        """(note, row, frame) for each frame of each note."""
        note = torch.repeat_interleave(self.frames)
        first = self.frames.cumsum(0) - self.frames
        age = torch.arange(len(note)) - first[note]
        return note, self.row[note], self.start[note] + age

    def mean(self, roll: Tensor) -> Tensor:
        """The mean of `roll` over each note."""
        note, row, frame = self.cells()
        return roll.new_zeros(len(self.row)).index_add(0, note, roll[row, frame]) / self.frames


def find_notes(held: Tensor, struck: Tensor) -> Notes:
    """The runs of `held`, split wherever `struck`. Both are boolean."""
    starts = held & (struck | ~delayed(held, 1))
    ends = held & delayed(starts | ~held, -1, fill=True)
    row, start = starts.nonzero(as_tuple=True)
    return Notes(row, start, ends.nonzero(as_tuple=True)[1] + 1 - start)


def delayed(roll: Tensor, frames: int, fill: float = 0) -> Tensor:
    """`roll` moved later along its last axis, or earlier if `frames` is negative."""
    return functional.pad(roll, (frames, -frames), value=fill)


def nearby_max(roll: Tensor, reach: int) -> Tensor:
    """The largest value within `reach` frames."""
    return functional.max_pool1d(roll.reshape(-1, roll.shape[-1]), 2 * reach + 1, 1, reach).view_as(
        roll
    )


def peaks(roll: Tensor, floor: float, reach: int) -> Tensor:
    """Where `roll` is above `floor` and highest within `reach` frames; the first of a plateau."""
    return (roll > floor) & (roll >= nearby_max(roll, reach)) & (roll > delayed(roll, 1))


def smoothed(row: Tensor, reach: int) -> Tensor:
    """The mean of the values within `reach` frames."""
    return functional.avg_pool1d(row[None], 2 * reach + 1, 1, reach, count_include_pad=False)[0]


def held_classes(notes: Iterable[Note], edges_s: np.ndarray) -> np.ndarray:
    """(spans, 12): the share of each span between `edges_s` for which each pitch class is held.

    Notes that hold one class together each count.
    """
    start_s, end_s, pitch = np.array([note[:3] for note in notes]).reshape(-1, 3).T
    start, end = np.interp([start_s, end_s], edges_s, range(len(edges_s)))
    changes, classes = np.zeros((len(edges_s) + 1, 12)), pitch.astype(int) % 12
    for place, sign in ((start, 1), (end, -1)):
        np.add.at(changes, (place.astype(int), classes), sign * (1 - place % 1))
        np.add.at(changes, (place.astype(int) + 1, classes), sign * (place % 1))
    return changes.cumsum(axis=0)[:-2].clip(min=0)
