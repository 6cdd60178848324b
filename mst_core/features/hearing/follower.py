"""The network that follows the tune through a song, by comparing each note with its neighbours.

The transcriber hears only a second either way, and takes the top of an accompaniment for the
melody while the singer rests. This one sees some ten seconds, and who has had the tune in them.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..rolls import Notes, delayed, find_notes, peaks
from ..spectrum import FRAME_RATE_HZ
from .frames import Transcript
from .transcriber import ROWS, STRIDE

FEATURES = 14
_HEADS, _LAYERS, _RELATIONS = 4, 3, 8
_CHUNK_NOTES, _HALO_NOTES = 160, 64


class Candidates(NamedTuple):
    """Notes that may be the melody's, in the order of time."""

    features: Tensor  # (notes, FEATURES); the first two are the logits that the follower corrects
    places: Tensor  # (notes, [start, end, row, log amplitude, *timbre]), for comparing two notes


class Follower(nn.Module):
    """For each of some `Candidates`, logits that a melody note begins there, and that it is melody."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Linear(FEATURES, width), nn.GELU(), nn.Linear(width, width))
        self.relate = nn.Linear(_RELATIONS, 12)
        self.layers = nn.ModuleList(_Attention(width, 12) for _ in range(_LAYERS))
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2))
        for parameter in self.out[1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, places: Tensor) -> Tensor:
        later_s = (places[:, 0] - places[:, :1]) / FRAME_RATE_HZ
        rise, louder = places[:, 2] - places[:, 2:3], places[:, 3] - places[:, 3:4]
        overlap = torch.minimum(places[:, 1], places[:, 1:2]) - torch.maximum(
            places[:, 0], places[:, :1]
        )
        relations = [
            (later_s.abs() + 0.03).log() / 2, later_s.sign(), (overlap / 5).tanh(), (rise / 9).tanh(),
            (rise.abs() + 0.5).log() / 2, (rise % 12 == 0).float(), louder.tanh(),
            (torch.cdist(places[:, 4:], places[:, 4:]) + 0.3).log(),
        ]  # fmt: skip
        pairs, x = self.relate(torch.stack(relations, dim=-1)).relu(), self.stem(features)
        for layer in self.layers:
            x = layer(x, pairs)
        return 3 * features[:, :2] + 2 * self.out(x)


class _Attention(nn.Module):
    """A transformer layer in which how two notes relate both steers attention and is read by it."""

    def __init__(self, width: int, pair_width: int) -> None:
        super().__init__()
        self.norm, self.queries = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.bias = nn.Linear(pair_width, _HEADS)
        self.out = nn.Linear(width + _HEADS * pair_width, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor, pairs: Tensor) -> Tensor:
        query, key, value = (
            self.queries(self.norm(x)).unflatten(1, (3, _HEADS, -1)).permute(1, 2, 0, 3)
        )
        scores = query @ key.mT / query.shape[-1] ** 0.5 + 4 * self.bias(pairs).permute(2, 0, 1)
        weights = scores.softmax(dim=-1)
        read = [(weights @ value).transpose(0, 1), weights.transpose(0, 1) @ pairs]
        x = x + self.out(torch.cat(read, dim=-1).flatten(1))
        return x + self.mix(x)


def candidates(heard: Transcript) -> tuple[Notes, Candidates]:
    """Every note with a fair chance of being the melody's."""
    entry = heard.entry * heard.lead
    struck = peaks(torch.maximum(heard.onset, 3 * entry), 0.3, 2)
    notes = find_notes((heard.sounding > 0.25) | struck | delayed(struck, 1), struck)
    notes = notes.where((notes.frames >= 3) & (notes.row >= 4))
    early = notes._replace(frames=notes.frames.clamp(max=8))
    notes = notes.where(early.mean(heard.lead) > 0.004)
    notes = notes.where(notes.start.argsort(stable=True))
    early, at = notes._replace(frames=notes.frames.clamp(max=8)), (notes.row, notes.start)
    middle = notes.start + early.frames // 2
    is_above = torch.arange(ROWS)[:, None] > notes.row
    odds = [
        entry[at],
        notes.mean(heard.lead),
        early.mean(heard.lead),
        heard.entry[at],
        heard.onset[at],
    ]
    odds += [early.mean(roll) for roll in (heard.sounding, heard.bass, heard.wavers)]
    features = [
        *(x.logit(eps=1e-3) / 3 for x in odds),
        3 * early.mean(heard.level) - 2,
        notes.frames.log() - 2.7,
        notes.row / 12 - 3.5,
        struck[at].float(),
        (heard.sounding[:, middle] * heard.level[:, middle] * is_above).sum(dim=0).log1p(),
        heard.sounding[:, middle].sum(dim=0).log1p() - 1,
    ]
    places = [
        notes.start,
        notes.start + notes.frames,
        notes.row,
        (early.mean(heard.amplitude) + 1e-9).log(),
    ]
    timbres = heard.timbres[notes.row, middle // STRIDE].float()
    return notes, Candidates(
        torch.stack(features, 1), torch.cat([torch.stack(places, 1), timbres], 1)
    )


def follow(follower: Follower, heard: Transcript) -> tuple[Tensor, Tensor]:
    """Two rolls: the probability that the melody is on each pitch, and that its note begins."""
    notes, found = candidates(heard)
    odds = torch.empty(len(notes.row), 2)
    for start in range(0, len(odds), _CHUNK_NOTES):
        first, end = max(0, start - _HALO_NOTES), start + _CHUNK_NOTES
        logits = follower(*(field[first : end + _HALO_NOTES] for field in found))
        odds[start:end] = logits[start - first : end - first].sigmoid()
    note, row, frame = notes.cells()
    lead, entry = heard.lead.clone(), (heard.entry * heard.lead).clamp_(max=0.2)
    # The transcriber still says when, within a long note, the melody lets go of it.
    lead[row, frame] = (lead[row, frame] * (odds[:, 1] / notes.mean(lead))[note]).clamp(max=1)
    entry[notes.row, notes.start] = odds[:, 0]
    return lead.mul_(heard.sounding), entry
