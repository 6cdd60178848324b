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


def balance(similarities: Mapping[str, Score]) -> Score:
    """The geometric over the arithmetic mean of the four, each floored at 0.

    It is 1 if they are equal, and 0 if the picture misses one. The measure is our own: the paper
    gives no formula for its Balanced Expressiveness Score.
    """
    if lack := _lack(similarities):
        return Score(BALANCE, None, lack)
    values = [max(0.0, similarities[name].value or 0) for name in WEIGHTS]
    first = similarities[next(iter(WEIGHTS))]
    if not (top := max(values)):
        return Score(BALANCE, None, "no similarity is above 0", first.model)
    shares = [value / top for value in values]
    ratio = math.prod(shares) ** (1 / len(shares)) * len(shares) / sum(shares)
    return Score(BALANCE, min(1.0, ratio), "", first.model, first.size)


def _lack(similarities: Mapping[str, Score]) -> str:
    missing = [name for name in WEIGHTS if similarities[name].value is None]
    return f"it needs a label for {' and '.join(missing)}" if missing else ""
