"""What people's accompaniments teach: on which sixteenths each part is likely to strike."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from ...leadsheet import KICK, SNARE, LeadSheet
from .book import SLOTS
from .grid import Grid

RHYTHMS = ("chords", "bass", "kick")  # the lines whose rhythm it predicts
_CUES = ("melody", *RHYTHMS, "snare")
_PLAIN_FEATURES, TEMPO_FEATURE = 9, -3


class Band(nn.Module):
    """Dilated convolutions over beats, which see four bars either way."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.stem = nn.Conv1d(len(_CUES) * SLOTS + _PLAIN_FEATURES + len(RHYTHMS), width, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv1d(width, 2 * width, 3, padding=gap, dilation=gap), nn.GLU(dim=1))
            for gap in (1, 2, 4, 8, 1)
        )
        self.out = nn.Conv1d(width, SLOTS, 1)

    def forward(self, features: Tensor, line: Tensor) -> Tensor:
        """(batch, beats, `SLOTS`): the log odds of a strike in each row's `line` of `RHYTHMS`.

        `features` is (batch, beats, features). The line's own rhythm is hidden, so that it is
        judged by how it suits the others.
        """
        asked = nn.functional.one_hot(line, len(RHYTHMS)).to(features)
        hidden = nn.functional.pad(asked, (1, 1)).repeat_interleave(SLOTS, dim=1)
        shown = features * (1 - nn.functional.pad(hidden, (0, _PLAIN_FEATURES)))[:, None]
        x = torch.cat([shown, asked[:, None].expand(-1, shown.shape[1], -1)], dim=2)
        x = self.stem(x.transpose(1, 2))
        for block in self.blocks:
            x = x + block(nn.functional.dropout(x, 0.2, self.training))
        return self.out(x).transpose(1, 2)


def rhythms(sheet: LeadSheet, grid: Grid) -> dict[str, np.ndarray]:
    """Where each line of the sheet strikes, (beats, `SLOTS`)."""
    lines = {
        "melody": sheet.melody,
        "chords": sheet.accompaniment,
        "bass": sheet.bass,
        "kick": [hit for hit in sheet.drums if hit.pitch in (35, KICK)],
        "snare": [hit for hit in sheet.drums if hit.pitch in (SNARE, 40)],
    }
    return {name: grid.onsets(notes) for name, notes in lines.items()}


def band_features(sheet: LeadSheet, grid: Grid, struck: Mapping[str, np.ndarray]) -> Tensor:
    """(beats, features): the lines' rhythms, the bars, the tempo and the changes of chord."""
    changes = np.zeros(len(grid))
    changes[grid.beat_at(chord.start_s for chord in sheet.chords)] = 1
    beats = np.array([metre.beats for metre in grid.metres])
    plain = [
        *(grid.number == number for number in range(3)),
        grid.number == beats - 1,
        beats == 3,
        grid.slots == SLOTS,
        np.log2(2 * grid.lengths_s.clip(0.2, 1.5)),
        changes,
        grid.held(sheet.melody).sum(axis=1).clip(max=1),
    ]
    columns = [*(struck[name] for name in _CUES), np.stack(plain, axis=1)]
    return torch.from_numpy(np.concatenate(columns, axis=1).astype(np.float32))
