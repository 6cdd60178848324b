"""Scores as lines of text and as JSON, the same for a pair and for a set."""

from collections.abc import Mapping
from itertools import groupby

from ..types import Score

AGAINST = "shuffled is against "  # starts the note of every score that has a baseline
PAIR_SCORES = (
    "tune_kept",
    "style_gained",
    "melody_kept",
    "rhythm_kept",
    "chroma_similarity",
    "copy_likeness",
    "f0_pcc",
    "voiced_share",
    "clap_score",
    "imsm",
)
DISTANCES = ("fad", "fd", "kad", "fd_clap", "kad_clap")
_LABELS = {"clap_score": "CLAP score"} | {
    name: name.upper().replace("_", "-") for name in ("f0_pcc", "imsm", *DISTANCES)
}


def in_order(scores: Mapping[str, Score]) -> dict[str, Score]:
    return {name: scores[name] for name in PAIR_SCORES + DISTANCES if name in scores}


def scores_as_dict(scores: Mapping[str, Score]) -> dict[str, object]:
    """Scores as JSON: each value, or None, and then their reasons, baselines, models and sizes."""
    defined = {name: score for name, score in scores.items() if score.value is not None}
    return {
        **{name: score.value for name, score in scores.items()},
        "undefined": {name: score.note for name, score in scores.items() if name not in defined},
        "shuffled": {name: s.shuffled for name, s in defined.items() if s.shuffled is not None},
        "models": {name: score.model for name, score in scores.items() if score.model},
        "sizes": {name: score.size for name, score in defined.items()},
        "notes": {name: score.note for name, score in defined.items() if score.note},
    }


def score_lines(scores: Mapping[str, Score], count: int = 1) -> list[str]:
    """A line for each of the scores of `count` pairs. Distances that lack one thing share a line."""

    def line_of(score: Score) -> tuple[str, str]:
        return "" if score.name in DISTANCES else score.name, score_text(score, count)

    lines = [
        ", ".join(_LABELS.get(s.name, s.name.replace("_", " ")) for s in group) + f": {reading}"
        for (_, reading), group in groupby(scores.values(), line_of)
    ]
    notes = (score.note for score in scores.values() if score.shuffled is not None)
    if others := dict.fromkeys(note.removeprefix(AGAINST) for note in notes):
        lines.append(f"{AGAINST.capitalize()}{', or '.join(others)}.")
    heard = (scores.get(name) for name in ("clap_score", "imsm", *DISTANCES))
    if models := dict.fromkeys(s.model for s in heard if s and s.value is not None):
        lines.append(f"Models: {'; '.join(models)}.")
    return lines


def score_text(score: Score, count: int) -> str:
    if score.value is None:
        return f"undefined ({score.note})"
    remarks = [] if score.shuffled is None else [f"shuffled {score.shuffled:.2f}"]
    if score.name in DISTANCES:
        remarks.append(score.note)
    elif score.size not in (None, count):
        remarks.append(f"of {score.size} of the {count} pairs")
    return f"{score.value:.2f}" + (f" ({', '.join(remarks)})" if remarks else "")
