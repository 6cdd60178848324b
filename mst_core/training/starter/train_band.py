"""Teaching the band where people's accompaniments strike, given the tune and the other parts."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...backbones.starter.band import RHYTHMS, TEMPO_FEATURE, Band, band_features, rhythms
from ...backbones.starter.book import SLOTS
from ...backbones.starter.grid import Grid
from ...leadsheet import METRES, Beat, Chord, LeadSheet, Note
from ..hearing.scores import Piece
from ..hearing.song import Part
from ..loop import Losses, Run, train

_BATCH, _BEATS = 32, 48
_HIGHEST_BASS = 52  # of a piano's left hand
_CUES = 5


class ScoredRhythms(NamedTuple):
    """Pieces end to end, beat by beat."""

    features: Tensor
    struck: Tensor  # (beats, `RHYTHMS`, `SLOTS`)
    counts: Tensor  # the same shape: whether the piece has that line, and the beat that slot


def scored_rhythms(pieces: Sequence[Piece]) -> ScoredRhythms:
    columns = []
    for sheet in map(_lead_sheet, pieces):
        grid = Grid(sheet)
        lines = rhythms(sheet, grid)
        struck = np.stack([lines[name] for name in RHYTHMS], axis=1)
        has_line = struck.sum(axis=(0, 2)) > len(grid) / 8
        counts = has_line[:, None] & grid.has_slot[:, None]
        columns.append((band_features(sheet, grid, lines), *map(torch.tensor, (struck, counts))))
    return ScoredRhythms._make(map(torch.cat, zip(*columns, strict=True)))


def train_band(scored: ScoredRhythms, run: Run) -> Band:
    """A band trained for `run`."""
    model = Band()
    features, struck, counts = (x.to(run.device) for x in scored)
    chances = counts.any(dim=2).T

    def losses(step: int) -> Iterator[Losses]:
        bounds = chances.flatten().double().cumsum(0)
        while True:
            drawn = torch.searchsorted(bounds, bounds[-1] * torch.rand(_BATCH).to(bounds))
            line, middle = drawn // len(features), drawn % len(features)
            beats = (middle[:, None] + torch.arange(_BEATS).to(middle) - _BEATS // 2) % len(
                features
            )
            # A recording may lack any line, and hearing misses some notes.
            shown = features[beats]
            kept = (torch.rand(_BATCH, 1, _CUES) > 0.3).repeat_interleave(SLOTS, dim=2)
            kept = kept & (torch.rand(_BATCH, _BEATS, _CUES * SLOTS) > 0.1)
            shown[..., : _CUES * SLOTS] *= kept.to(shown)
            # Or it would know a piece by its tempo, and learn it by heart.
            shown[..., TEMPO_FEATURE] += 0.3 * torch.randn(_BATCH, 1).to(shown)
            errors = functional.binary_cross_entropy_with_logits(
                model(shown, line), struck[beats, line[:, None]], reduction="none"
            )
            yield {"strikes": errors[counts[beats, line[:, None]]].mean()}

    train(model, losses, run, learning_rate=3e-3)
    return model


def _lead_sheet(piece: Piece) -> LeadSheet:
    """Where no tune is marked, it is the highest part. A piano's low notes are its bass."""
    beat_s, notes = 60 / piece.bpm, piece.notes
    pitch, part = notes[:, 3], notes[:, 5]
    upper = [own for own in np.unique(part) if own not in (Part.DRUMS, Part.BASS)]
    top = max(upper, key=lambda own: pitch[part == own].mean(), default=Part.LEAD)
    is_tune, is_drum = part == (Part.LEAD if Part.LEAD in upper else top), part == Part.DRUMS
    is_low = part == Part.BASS if Part.BASS in part else pitch <= _HIGHEST_BASS
    is_bass = is_low & ~is_tune & ~is_drum

    def written(chosen: np.ndarray) -> tuple[Note, ...]:
        rows = notes[chosen].tolist()
        return tuple(Note(row[0] * beat_s, row[1] * beat_s, int(row[3]), 1.0) for row in rows)

    count = METRES[piece.metre]
    metre = f"{3 * count}/8" if piece.is_compound else piece.metre
    starts = [next(run)[0] for _, run in groupby(enumerate(piece.chords), key=lambda row: row[1])]
    return LeadSheet(
        len(piece.chords) * beat_s,
        written(is_tune),
        written(is_bass),
        written(~(is_tune | is_bass | is_drum)),
        written(is_drum),
        tuple(Beat(n * beat_s, n % count + 1, metre) for n in range(len(piece.chords))),
        chords=tuple(Chord(n * beat_s, n * beat_s, "") for n in starts),
    )
