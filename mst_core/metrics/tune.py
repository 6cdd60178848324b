"""How much of its source's tune a result keeps, note by note."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..features.hearing import hear
from ..leadsheet import LeadSheet
from ..types import Audio, Score
from .preservation import SHIFTS, mean_defined

NO_TUNE = "the source has no tune"
ONSET_S = 0.08
_MODEL = "melody notes as heard, onsets within 80 ms"
_OCTAVES = (0, 12, -12, 24, -24, 36, -36)
_CONTEXT_S = 8.0  # heard on either side of a region, as the tune is told from its surroundings

Span = tuple[float, float]
Tune = np.ndarray  # (notes, 2), in the order of time: each onset in seconds, and its MIDI pitch


class Matching(NamedTuple):
    """The onsets of two tunes, and for each whether the other tune has its note."""

    source_s: np.ndarray
    kept: np.ndarray
    result_s: np.ndarray
    right: np.ndarray

    def score(self, start_s: float, end_s: float) -> Score:
        """The F-measure of the notes that start in a span. Their partners may lie just outside."""
        kept, right = (
            found[(times_s >= start_s) & (times_s < end_s)]
            for times_s, found in ((self.source_s, self.kept), (self.result_s, self.right))
        )
        if not len(kept):
            return Score("tune_kept", None, NO_TUNE)
        value = (kept.sum() + right.sum()) / (len(kept) + len(right))
        return Score("tune_kept", float(value), model=_MODEL, size=1)


def tune_of(sheet: LeadSheet) -> Tune:
    notes = [(note.start_s, note.pitch + sheet.tuning) for note in sheet.melody]
    return np.array(notes, dtype=np.float64).reshape(-1, 2)


def hear_tune(audio: Audio, span: Span | None = None) -> Tune:
    """The melody of `audio`, or of as much of it as is needed to know the melody in `span`."""
    if span is None:
        return tune_of(hear(audio))
    first = max(0, round((span[0] - _CONTEXT_S) * audio.sample_rate))
    wave = audio.waveform[:, first : round((span[1] + _CONTEXT_S) * audio.sample_rate)]
    return tune_of(hear(Audio(wave, audio.sample_rate))) + np.array([first / audio.sample_rate, 0])


def match_tunes(source: Tune, result: Tune, span: Span) -> Matching:
    """Pair off notes whose onsets are within 80 ms and whose pitches are within half a semitone.

    This is the onset-only note metric of Bay et al. (2009), with a wider window. The whole result
    is first moved by the number of octaves that suits `span` best.
    """
    firsts = np.searchsorted(result[:, 0], source[:, 0] - ONSET_S)
    ends = np.searchsorted(result[:, 0], source[:, 0] + ONSET_S, side="right")
    near = [(own, other) for own in range(len(source)) for other in range(firsts[own], ends[own])]
    pairs = np.array(near, dtype=int).reshape(-1, 2)
    apart = result[pairs[:, 1], 1] - source[pairs[:, 0], 1]

    def moved_by(semitones: int) -> Matching:
        kept, right = np.zeros(len(source), bool), np.zeros(len(result), bool)
        for own, other in pairs[np.abs(apart - semitones) <= 0.5].tolist():
            if not (kept[own] or right[other]):
                kept[own] = right[other] = True
        return Matching(source[:, 0], kept, result[:, 0], right)

    return max(map(moved_by, _OCTAVES), key=lambda found: found.score(*span).value or 0.0)


def tune_kept(source: Tune, result: Tune, span: Span, others: Iterable[Tune], note: str) -> Score:
    """The F-measure of the tune's notes. Its baseline takes `others`, named by `note`, as source.

    Lost notes, wrong notes, extra notes, late notes and leaps into another octave all lower it.
    """
    score = match_tunes(source, result, span).score(*span)
    shuffled = mean_defined(match_tunes(tune, result, span).score(*span).value for tune in others)
    if score.value is None or shuffled is None:
        return score
    return replace(score, shuffled=shuffled, note=note)


def shifted_tunes(tune: Tune, span: Span) -> Iterable[Tune]:
    """Stand-ins for another piece: the tune in `span`, rotated in time."""
    start_s, end_s = span
    inside = tune[(tune[:, 0] >= start_s) & (tune[:, 0] < end_s)]
    for share in SHIFTS:
        times_s = start_s + (inside[:, 0] - start_s + share * (end_s - start_s)) % (end_s - start_s)
        yield np.stack([times_s, inside[:, 1]], axis=1)[times_s.argsort()]
