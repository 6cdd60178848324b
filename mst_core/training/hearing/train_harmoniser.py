"""Teaching the harmoniser which chords people put under a tune, sung badly or counted wrongly."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ...features.hearing.harmoniser import TRIADS, Harmoniser, Slots, key_evidence, read_slots
from ...features.hearing.vocabulary import SILENT, chord_tones
from ...leadsheet import METRES
from ..loop import Losses, Run, train
from .scores import Piece
from .song import UNKNOWN, Part

_BATCH = 24
_SLOTS = (8, 12, 16, 24)  # the lengths of excerpts
_IN_KEY = 0.85  # with fewer of its chords among `TRIADS`, a piece's key is wrong


def train_harmoniser(model: Harmoniser, pieces: Sequence[Piece], run: Run) -> None:
    """Train `model` for `run`, on those of `pieces` whose tune and key are known."""
    known = [
        (piece, tune, triads)
        for piece in pieces
        if piece.key != UNKNOWN
        and len(tune := piece.notes[piece.notes[:, 5] == Part.LEAD][:, [0, 1, 3]]) >= 16
        and ((triads := _triads(piece)) >= 0).mean() >= _IN_KEY
    ]
    shares = np.sqrt([len(tune) for _, tune, _ in known])

    def losses(step: int) -> Iterator[Losses]:
        rng = np.random.default_rng(step)
        while True:
            count = int(rng.choice(_SLOTS))
            drawn = rng.choice(len(known), _BATCH, p=shares / shares.sum())
            chosen = (known[index] for index in drawn.tolist())
            examples = [_example(piece, tune, own, count, rng) for piece, tune, own in chosen]
            notes, timing, allowed = (
                torch.stack(own).to(run.device) for own in zip(*examples, strict=True)
            )
            gains, moves = model(Slots(notes, timing)), model.moves()
            every = key_evidence(gains, moves).sum(dim=-1).flatten(1).logsumexp(dim=1)
            right = key_evidence(gains[:, :1].masked_fill(~allowed, -30), moves).sum(dim=-1)
            yield {"chords": (every - right.flatten(1).logsumexp(dim=1)).mean() / count}

    if known:
        train(model, losses, run, learning_rate=4e-3)


def _scale(key: int) -> int:
    """The first note of the major scale that has the same notes."""
    return (key + 3 * (key >= 12)) % 12


def _triads(piece: Piece) -> np.ndarray:
    """Each beat's place in `TRIADS`, or -1. A suspension counts as the scale's triad on its root."""
    places = np.full(SILENT + 1, -1)
    for chord in range(SILENT):
        root, third, *_ = ((tone - _scale(piece.key)) % 12 for tone in chord_tones(chord))
        kinds = {3: (True,), 4: (False,)}.get((third - root) % 12, (False, True))
        places[chord] = min(
            (TRIADS.index((root, kind)) for kind in kinds if (root, kind) in TRIADS), default=-1
        )
    return places[piece.chords]


def _example(
    piece: Piece, tune: np.ndarray, triads: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """`count` slots in C major or A minor, and which states of which mode are right in each."""
    bar, beat_s = METRES[piece.metre], 60 / piece.bpm * np.exp(rng.normal(0, 0.15))
    size = bar if bar % 2 or bar * beat_s < rng.uniform(1.4, 2.4) else bar // 2
    last = max(0, np.searchsorted(tune[:, 0], tune[-1, 0] - size * count))
    first = int(tune[rng.integers(last + 1), 0] + 0.1) // bar * bar
    first += int(rng.integers(bar)) * (rng.random() < 0.25)  # the bar lines were misheard
    edges = first + size * np.arange(count + 1)
    inside = tune[np.searchsorted(tune[:, 0], min(first - 0.1, tune[-1, 0])) :].astype(float)
    sung = inside[: max(1, np.searchsorted(inside[:, 0], edges[-1]))] * [beat_s, beat_s, 1]
    sung[:, 0] = np.sort(sung[:, 0] + rng.normal(0, 0.02, len(sung)))
    if rng.random() < 0.5:  # legato
        sung[:-1, 1] = np.minimum(sung[1:, 0], sung[:-1, 1] + 0.6 * beat_s)
    is_off = rng.random(len(sung)) < 0.25 * rng.random() ** 2
    sung[:, 2] += is_off * rng.normal(0, 0.7, len(sung)) - _scale(piece.key)
    sung[:, 2] += rng.normal(0, 0.2 * rng.random() ** 2, len(sung))
    slots = read_slots(sung, edges * beat_s, (edges[:-1] - first) % bar == 0)
    under = np.pad(triads, (0, edges[-1]), constant_values=-1)[first : edges[-1]].reshape(count, -1)
    is_right = (under[..., None] == np.arange(len(TRIADS))).any(axis=1)
    is_right |= ~is_right.any(axis=1, keepdims=True)
    allowed = np.tile(is_right, 2) & (np.arange(2) == piece.key // 12)[:, None, None]
    return *slots, torch.from_numpy(allowed[None])
