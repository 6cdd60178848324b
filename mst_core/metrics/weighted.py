"""One figure from a picture's similarities to four labels (MusePainter, Table 8), and their balance."""

import math
from collections.abc import Mapping

from ..types import Score

WEIGHTS = {"emotion": 0.5, "usage": 0.3, "genre": 0.15, "feature": 0.05}
LABELS = {
    "emotion": "how the music feels, such as hopeful",
    "usage": "what it would be used for, such as a travel vlog",
    "genre": "its genre, such as rock",
    "feature": "its most striking quality, such as soothing",
}
WEIGHTED, BALANCE = "weighted_similarity", "balance"
NOISE = "random noise"
_TEMPERATURE = 2.0  # about the spread of one photograph's similarities over the labels


def weighted_similarity(similarities: Mapping[str, Score]) -> Score:
    """0.5 emotion + 0.3 usage + 0.15 genre + 0.05 feature, with its baseline weighted alike."""
    if lack := _lack(similarities):
        return Score(WEIGHTED, None, lack)
    parts = [(weight, similarities[name]) for name, weight in WEIGHTS.items()]
    value = sum(weight * (part.value or 0) for weight, part in parts)
    wrong = [weight * part.shuffled for weight, part in parts if part.shuffled is not None]
    first = parts[0][1]
    shuffled = sum(wrong) if len(wrong) == len(parts) else None
    return Score(WEIGHTED, value, first.note, first.model, first.size, shuffled)


def balance(similarities: Mapping[str, Score], noise: float) -> Score:
    """Whether a picture expresses all four labels: the geometric mean of a chance for each.

    That chance is the label's share of a softmax with two rivals: its `shuffled` baseline, and
    `noise`, the picture's similarity to `NOISE`. So one missed label lowers it, and noise gets 0.
    The measure is our own: the paper gives no formula for its Balanced Expressiveness Score.
    """
    if lack := _lack(similarities):
        return Score(BALANCE, None, lack)
    parts, chances = [similarities[name] for name in WEIGHTS], []
    for part in parts:
        rivals = [
            rival - (part.value or 0) for rival in (noise, part.shuffled) if rival is not None
        ]
        chances.append(1 / (1 + sum(math.exp(lead / _TEMPERATURE) for lead in rivals)))
    return Score(BALANCE, math.prod(chances) ** (1 / len(parts)), "", parts[0].model, parts[0].size)


def _lack(similarities: Mapping[str, Score]) -> str:
    missing = [name for name in WEIGHTS if similarities[name].value is None]
    return f"it needs a label for {' and '.join(missing)}" if missing else ""
