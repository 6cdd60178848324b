"""The model that finds a key and chords for a tune: a conditional random field (Lafferty, 2001).

Time is cut into slots of a bar or half a bar, each with one chord. A small convolution scores each
chord from the notes in and around its slot, once for each of the twelve scales.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

# Each triad's root above the major scale's first note, and whether it is minor. In C major or A
# minor they are C, Dm, Em, F, G and Am; then E, D, A, Bb and Fm, which each leave the scale.
TRIADS = (
    *((0, False), (2, True), (4, True), (5, False), (7, False), (9, True)),
    *((4, False), (2, False), (9, False), (10, False), (5, True)),
)
_KINDS, _TIMINGS = 8, 3
_AROUND_SLOTS = 16  # on either side
_PHRASE_GAP_S = 0.9  # a note that no other follows for this long ends a phrase


class Slots(NamedTuple):
    """What the model reads. Both may have a batch axis first."""

    notes: Tensor  # (slots, kinds, 12 pitch classes); the first kind is the share of the time
    timing: Tensor  # (slots, [is at a bar line, log length, is the first])


def read_slots(tune: np.ndarray, edges_s: np.ndarray, is_bar_line: np.ndarray) -> Slots:
    """`tune` is (notes, [start, end, pitch]). A pitch between two semitones counts for both."""
    starts_s, ends_s, pitches = tune.T
    spans_s = np.r_[np.diff(starts_s), max(_PHRASE_GAP_S, ends_s[-1] - starts_s[-1])]
    ends_s = np.maximum(ends_s, starts_s + np.minimum(spans_s, 0.25))  # a clipped note counts too
    classes = (1 - abs((pitches[:, None] - np.arange(12) + 6) % 12 - 6)).clip(min=0)
    lengths_s = np.diff(edges_s)

    def held(first: float, last: float, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """The share of that part of each slot for which each pitch class sounds."""
        totals = np.cumsum(classes * ((ends_s - starts_s) * weights)[:, None], axis=0)
        times_s = np.column_stack([starts_s, np.minimum(ends_s, starts_s + spans_s)]).ravel()
        so_far = np.vstack([np.zeros((1, 12)), totals.repeat(2, axis=0)[:-1]])
        at_s = edges_s[:-1] + np.array([[first], [last]]) * lengths_s
        before, after = np.stack([np.interp(at_s, times_s, own) for own in so_far.T], axis=-1)
        return (after - before) / ((last - first) * lengths_s[:, None])

    whole, finals = held(0, 1), held(0, 1, spans_s >= _PHRASE_GAP_S)
    kinds = [whole, held(0, 0.2), held(0.5, 0.7), held(0.75, 1), finals]
    kinds.append(held(0, 1, np.minimum(1, spans_s / _PHRASE_GAP_S)))
    for own in (whole, finals):
        padded = np.pad(own, ((_AROUND_SLOTS, _AROUND_SLOTS), (0, 0)))
        around = sliding_window_view(padded, 2 * _AROUND_SLOTS + 1, 0).mean(axis=-1).clip(min=0)
        kinds.append(np.sqrt(around / (around.sum(axis=1, keepdims=True) + 0.01)))
    timing = [is_bar_line, np.log(lengths_s.clip(0.5, 4)), np.arange(len(lengths_s)) == 0]
    return Slots(*(torch.from_numpy(np.stack(own, axis=1)).float() for own in (kinds, timing)))


class Harmoniser(nn.Module):
    """A state is one of `TRIADS` held on from the slot before or, in the second half, begun anew."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.stem = nn.Linear(12 * _KINDS + _TIMINGS, width)
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=gap, dilation=gap) for gap in (1, 2)
        )
        self.out = nn.Linear(width, 2 * (len(TRIADS) + 1))
        self.changes = nn.Parameter(torch.zeros(2, len(TRIADS), len(TRIADS)))

    def forward(self, slots: Slots) -> Tensor:
        """From a batch of slots, the gains: (batch, 12 scales, [major, minor], slots, states)."""
        notes = torch.stack([slots.notes.roll(-scale, -1).flatten(2) for scale in range(12)], 1)
        timing = slots.timing[:, None].expand(-1, 12, -1, -1)
        x = self.stem(torch.cat([notes, timing], dim=-1)).flatten(0, 1).mT
        for layer in self.layers:
            x = x + layer(x.relu())
        out = self.out(x.relu().mT).unflatten(0, (-1, 12)).unflatten(-1, (2, -1)).transpose(2, 3)
        return torch.cat([out[..., 1:], out[..., 1:] + out[..., :1]], dim=-1)

    def moves(self) -> Tensor:
        """The gain of each step between states: ([major, minor], to, from)."""
        same = torch.eye(len(TRIADS), dtype=torch.bool, device=self.changes.device)
        holds = torch.zeros_like(self.changes).masked_fill(~same, -1e4)
        return torch.cat([holds, (3 * self.changes).masked_fill(same, -1e4)], dim=1).repeat(1, 1, 2)


def key_evidence(gains: Tensor, moves: Tensor) -> Tensor:
    """What each slot adds to the log of the sum over all paths: (batch, 12, 2, slots)."""
    peaks = gains.detach().amax(dim=-1)
    odds, steps = (gains - peaks[..., None]).exp(), moves.exp()
    totals, before = [], torch.ones_like(odds[..., 0, :])
    for own in odds.unbind(dim=-2):
        paths = own * before + 1e-20
        totals.append(paths.sum(dim=-1))
        before = torch.einsum("mtf,bsmf->bsmt", steps, paths / totals[-1][..., None])
    return torch.stack(totals, dim=-1).log() + peaks
