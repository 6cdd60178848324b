"""The network that hears beats, bars, chords and key together, over some ten seconds either way.

Chords change on bar lines, so its two halves inform each other. The half for harmony treats all
twelve keys alike, and the half for rhythm sees only what that half says of them all.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...leadsheet import METRES
from .frames import HARMONY_CUES, RHYTHM_CUES
from .vocabulary import QUALITIES

STRIDE = 4  # frames in a step of harmony; rhythm has two steps in that time
PLACES = [(metre, number) for metre, beats in METRES.items() for number in range(1, beats + 1)]
TEMPOS_AN_OCTAVE = 16
TEMPOS_BPM = 40 * 2 ** (torch.arange(40) / TEMPOS_AN_OCTAVE)
_RHYTHM_GAPS = (1, 2, 4, 8, 16, 32, 64, 3, 12, 48, 96, 24, 6, 1)


class Tracked(NamedTuple):
    """Logits."""

    beats: Tensor  # (batch, [beat, downbeat], frames)
    places: Tensor  # (batch, PLACES, steps): which beat of which metre is going on
    tempos: Tensor  # (batch, TEMPOS_BPM, steps)
    chords: Tensor  # (batch, numbered chords and silence, steps)
    keys: Tensor  # (batch, major keys then minor, steps)
    phases: Tensor  # (batch, 4, 2 * steps): cosine and sine in the beat and the bar, for training


class Tracker(nn.Module):
    """Maps `cues`, whose frames are a multiple of `STRIDE`, to `Tracked`."""

    def __init__(self, width: int = 80, class_width: int = 24) -> None:
        super().__init__()
        self.rhythm_stem = nn.Linear(4 * RHYTHM_CUES, width)
        self.harmony_stem = nn.Linear(HARMONY_CUES, class_width)
        self.before = nn.Sequential(*(_ClassBlock(class_width, gap) for gap in (1, 3, 6)))
        self.from_harmony = nn.Linear(2 * class_width + 3, width)
        self.rhythm = nn.Sequential(
            *(_TimeBlock(width, gap) for gap in _RHYTHM_GAPS), nn.LayerNorm(width)
        )
        self.from_rhythm = nn.Linear(width, class_width)
        self.from_key = nn.Linear(class_width, class_width)
        self.after = nn.Sequential(
            *(_ClassBlock(class_width, gap) for gap in (2, 9, 4)), nn.LayerNorm(class_width)
        )
        self.beats, self.phases = nn.Linear(width, 4), nn.Linear(width, 4)
        self.counts = nn.Linear(width, len(PLACES) + len(TEMPOS_BPM))
        self.chords, self.silence = (
            nn.Linear(class_width, len(QUALITIES)),
            nn.Linear(class_width, 1),
        )
        self.keys = nn.Sequential(
            _ClassBlock(class_width, 24), nn.LayerNorm(class_width), nn.Linear(class_width, 2)
        )
        nn.init.constant_(self.beats.bias, -2.5)

    def forward(self, rhythm: Tensor, harmony: Tensor) -> Tracked:
        """Takes (batch, RHYTHM_CUES, frames) and (batch, HARMONY_CUES, 12, frames)."""
        classes = harmony.unflatten(3, (-1, STRIDE)).mean(dim=4)
        h = self.before(self.harmony_stem(classes.permute(0, 3, 2, 1)))
        seen = torch.cat([h.mean(dim=2), h.amax(dim=2), _changes(classes).to(h.dtype)], dim=-1)
        x = self.rhythm_stem(
            functional.pad(rhythm, (1, 1)).unfold(2, 4, 2).transpose(1, 2).flatten(2)
        )
        x = self.rhythm(x + self.from_harmony(seen).repeat_interleave(2, dim=1))
        slow = x.unflatten(1, (-1, 2)).mean(dim=2)
        around = _moving_mean(h.flatten(2).transpose(1, 2), 100).transpose(1, 2).view_as(h)
        h = self.after(h + self.from_rhythm(slow)[:, :, None] + self.from_key(around))
        chords = [self.chords(h).transpose(2, 3).flatten(2), self.silence(h.mean(dim=2))]
        places, tempos = self.counts(slow).transpose(1, 2).split([len(PLACES), len(TEMPOS_BPM)], 1)
        return Tracked(
            self.beats(x).unflatten(2, (2, 2)).flatten(1, 2).transpose(1, 2),
            places,
            tempos,
            torch.cat(chords, dim=2).transpose(1, 2),
            self.keys(h).permute(0, 3, 2, 1).flatten(1, 2),
            self.phases(x).transpose(1, 2),
        )


class _TimeBlock(nn.Module):
    """A gated residual convolution of three taps, `gap` apart, on (batch, time, width)."""

    def __init__(self, width: int, gap: int) -> None:
        super().__init__()
        self.gap, self.norm = gap, nn.LayerNorm(width)
        self.taps, self.out = nn.Linear(3 * width, 2 * width), nn.Linear(width, width)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = self.taps(_neighbours(self.norm(x), self.gap)).chunk(2, dim=-1)
        return x + self.out(value * functional.silu(gate))


class _ClassBlock(nn.Module):
    """Mixes (batch, time, 12, width) along time, then among pitch classes by their intervals."""

    def __init__(self, width: int, gap: int) -> None:
        super().__init__()
        self.gap, self.norm = gap, nn.LayerNorm(width)
        self.taps, self.out = nn.Linear(3 * width, width), nn.Linear(width, width)
        self.intervals = nn.Parameter(torch.randn(12, width, width) / (12 * width) ** 0.5)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor) -> Tensor:
        h = functional.gelu(self.taps(_neighbours(self.norm(x), self.gap)))
        matrix = torch.cat(
            [self.intervals.roll(step, 0).flatten(0, 1) for step in range(12)], dim=1
        )
        return x + self.out(functional.gelu(h + (h.flatten(2) @ matrix).view_as(h)))


def _neighbours(x: Tensor, gap: int) -> Tensor:
    """Each step of (batch, time, ..., width) beside those `gap` before and after it."""
    padded = functional.pad(x, (0, 0) * (x.ndim - 2) + (gap, gap))
    return torch.cat([padded[:, : -2 * gap], x, padded[:, 2 * gap :]], dim=-1)


def _moving_mean(x: Tensor, reach: int) -> Tensor:
    """Along the last axis, in a time that does not grow with `reach`."""
    steps, totals = torch.arange(x.shape[-1]), functional.pad(x.float().cumsum(dim=-1), (1, 0))
    first, end = (steps - reach).clamp(min=0), (steps + reach + 1).clamp(max=len(steps))
    return (totals[..., end] - totals[..., first]) / (end - first).to(x.device)


def _changes(classes: Tensor) -> Tensor:
    """(batch, steps, 3): how unlike the pitch classes before each step are to those after it."""
    played, changes = classes[:, :3].sum(dim=1) + classes[:, 3], []
    for steps in (3, 7, 14):
        means = functional.avg_pool1d(functional.pad(played, (steps, steps - 1)), steps, 1) + 0.02
        changes.append(1 - functional.cosine_similarity(means[..., :-steps], means[..., steps:]))
    return 4 * torch.stack(changes, dim=-1)
