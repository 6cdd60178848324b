"""The quick half of hearing: from the evidence and the user's corrections to a lead sheet."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ...corrections import Corrections
from ...errors import MSTError
from ...leadsheet import Beat, Chord, LeadSheet, Note
from ..spectrum import FRAME_RATE_HZ
from .bare import harmonise, without_ghosts
from .beats import (
    Pulse,
    as_a_loop,
    beat_odds,
    count_bars,
    in_quarter_notes,
    read_swing,
    track_beats,
)
from .evidence import Evidence
from .harmony import read_chords, read_key
from .networks import load_harmoniser, weights_folder
from .reharmonise import fit_backing, repeat_progression
from .sections import read_sections
from .tracker import STRIDE

# The confidence from which each is usually right.
ENOUGH = {"melody": 0.6, "tempo_bpm": 0.55, "time_signature": 0.6, "key": 0.55, "chords": 0.6}
_NOTES = ("melody", "bass", "accompaniment", "drums")
_GAP_S = 3.5  # after so long with nothing played, the beat starts afresh
_LOUD = 0.5  # a quieter note may be only the beating of a held one
_TOGETHER_S = 0.06
_FEWEST_STARTS = 4  # that can tell a beat
_INVENTED = 0.5  # how often a bare tune's chords are its author's, where the key is right
_SAME_TEMPO = 0.12  # a local tempo this near the song's is the same one


def write_sheet(evidence: Evidence, corrections: Corrections) -> LeadSheet:
    """Work out notes, beats, harmony and sections, each from the corrected results before it."""
    given = corrections.lead_sheet or LeadSheet(0)
    sheet = _with_notes(evidence.sheet, given)
    if not (given.bass or given.accompaniment):
        bare = without_ghosts(sheet, may_add=not given.melody)
        sheet = replace(bare, drums=sheet.drums) if given.drums else bare
    if not (sheet.has_notes or sheet.drums):
        return replace(sheet, confidence=dict.fromkeys(ENOUGH, 0.0), doubtful=tuple(ENOUGH))
    sheet = _with_beats(sheet, evidence.pulse, given, corrections)
    sheet = _with_harmony(sheet, evidence, given, corrections)
    return replace(
        sheet,
        sections=given.sections or tuple(read_sections(sheet, evidence.power)),
        doubtful=tuple(name for name, enough in ENOUGH.items() if sheet.confidence[name] < enough),
    )


def _with_notes(sheet: LeadSheet, given: LeadSheet) -> LeadSheet:
    """A part that is given replaces the heard one, and no other part doubles its notes."""
    parts = {name: getattr(given, name) for name in _NOTES if getattr(given, name)}
    if not parts:
        return sheet
    starts = {
        (n.pitch, round(10 * n.start_s) + step)
        for n in given.melody + given.bass
        for step in (-1, 0, 1)
    }
    for name in _NOTES[:-1]:
        heard = (n for n in getattr(sheet, name) if (n.pitch, round(10 * n.start_s)) not in starts)
        parts.setdefault(name, tuple(heard))
    inside: dict[str, Any] = {
        name: tuple(n for n in notes if n.start_s < sheet.duration_s)
        for name, notes in parts.items()
    }
    sheet = replace(sheet, **inside, programs={**sheet.programs, **given.programs})
    return _sure(sheet, melody=1.0) if given.melody else sheet


def _with_beats(
    sheet: LeadSheet, pulse: Pulse, given: LeadSheet, corrections: Corrections
) -> LeadSheet:
    bpm, metre, downbeat_s = corrections.bpm, corrections.time_signature, corrections.downbeat
    if downbeat_s is not None and downbeat_s > sheet.duration_s:
        raise MSTError(
            f"downbeat is {downbeat_s:g} s, but the audio lasts only {sheet.duration_s:.2f} s."
        )
    notes = sorted(note for name in _NOTES for note in getattr(sheet, name))
    starts_s = np.array([note.start_s for note in notes])
    if not (bpm or given.beats):
        pulse = as_a_loop(pulse, sheet.duration_s, starts_s[0])
        loud_s = starts_s[[note.level > _LOUD for note in notes]]
        pulse = in_quarter_notes(pulse, np.array([n.start_s for n in sheet.melody]), loud_s)
    if given.beats and not (bpm or metre or downbeat_s is not None):
        beats = [beat for beat in given.beats if beat.time_s <= sheet.duration_s]
    elif given.beats and not bpm:
        beats = _counted(pulse, [np.array(given.beats_s) * FRAME_RATE_HZ], metre, downbeat_s)
    else:
        spans = _played_spans(notes, len(pulse.beats), _FEWEST_STARTS if bpm is None else 1)
        runs = [track_beats(pulse, *span, bpm) for span in spans]
        if metre and not bpm and runs and (bpm := _retimed(_counted(pulse, runs), metre)):
            runs = [track_beats(pulse, *span, bpm) for span in spans]
        beats = _counted(pulse, runs, metre, downbeat_s)
    if len(beats) < 2:
        return _sure(sheet, tempo_bpm=0.0, time_signature=0.0)
    swing = read_swing(beats, starts_s)
    sheet = replace(sheet, beats=tuple(beats), swing=swing)
    if given.beats:
        return _sure(sheet, tempo_bpm=1.0, time_signature=1.0)
    on_beat, in_metre = beat_odds(pulse, beats)
    gaps_s = np.diff(sheet.beats_s)
    steadiness = np.mean(abs(np.log(gaps_s * (sheet.tempo_bpm or 1) / 60)) < _SAME_TEMPO)
    tempo = (
        1.0
        if corrections.bpm
        else min(1, 1.3 * on_beat.mean()) * min(1, len(beats) / 6) * steadiness**1.5
    )
    return _sure(
        sheet,
        tempo_bpm=tempo,
        time_signature=1.0 if metre else min(in_metre.mean(), 1.5 * on_beat.mean()),
    )


def _played_spans(notes: Sequence[Note], frames: int, fewest: int) -> list[tuple[int, int]]:
    """The first frame and the end of each stretch of music in which notes begin `fewest` times."""
    starts_s, ends_s = np.array([note[:2] for note in notes]).T
    ends_s = np.maximum.accumulate(ends_s)
    cuts = np.flatnonzero(starts_s[1:] > ends_s[:-1] + _GAP_S) + 1
    return [
        (
            max(0, int(starts_s[a] * FRAME_RATE_HZ) - 4),
            min(frames, int(ends_s[b - 1] * FRAME_RATE_HZ) + 5),
        )
        for a, b in pairwise([0, *cuts, len(notes)])
        if 1 + (np.diff(starts_s[a:b]) > _TOGETHER_S).sum() >= fewest
    ]


def _counted(
    pulse: Pulse, runs: list[np.ndarray], metre: str | None = None, downbeat_s: float | None = None
) -> list[Beat]:
    """Bars for each run of beats. The run nearest `downbeat_s` gets a bar line there."""
    beats, frame = [], (downbeat_s or 0) * FRAME_RATE_HZ
    nearest = min(runs, key=lambda run: abs(run - frame).min(), default=None)
    for run in runs:
        downbeat = None
        if downbeat_s is not None and run is nearest and len(run) > 1:
            run, downbeat = _through(run, frame)
        beats += count_bars(pulse, run, metre, downbeat)
    return beats


def _through(frames: np.ndarray, frame: float) -> tuple[np.ndarray, int]:
    """Beats that pass through `frame`, or would if they went on; and that beat's number."""
    gaps = np.diff(frames)
    place = np.interp(frame, frames, range(len(frames)))
    place += min(0, frame - frames[0]) / gaps[0] + max(0, frame - frames[-1]) / gaps[-1]
    number = round(place)
    if abs(place - number) > 0.25:  # the beats that were heard are the offbeats
        frames = frames + (place - number) * np.r_[gaps, gaps[-1]]
    return frames[frames > -1], number - int((frames <= -1).sum())


def _retimed(beats: list[Beat], metre: str) -> float | None:
    """The tempo that keeps the eighth notes, where 3/4 was heard for 6/8 or the reverse."""
    heard = LeadSheet(0, beats=tuple(beats))
    if not (bpm := heard.tempo_bpm) or {heard.time_signature, metre} != {"3/4", "6/8"}:
        return None
    if metre == "6/8":
        return bpm / 3 if bpm > 140 else bpm * 2 / 3
    return bpm * 3 if bpm < 65 else bpm * 3 / 2


def _with_harmony(
    sheet: LeadSheet, evidence: Evidence, given: LeadSheet, corrections: Corrections
) -> LeadSheet:
    key, sureness, mode, fit = None, 0.0, 0.0, 0.0
    chords: list[Chord] = []
    pitched = sheet.melody + sheet.bass + sheet.accompaniment
    if sheet.is_bare:
        model = load_harmoniser(weights_folder())
        key, (sureness, mode), chords = harmonise(model, sheet, given.key)
        fit = _INVENTED * sureness
    elif pitched:
        span_s = min(note.start_s for note in pitched), max(note.end_s for note in pitched)
        first, last = (int(time_s * FRAME_RATE_HZ / STRIDE) for time_s in span_s)
        played = slice(min(first, len(evidence.keys) - 1), last + 1)
        key, sureness, mode = read_key(evidence.keys[played], evidence.chords[played])
        chords, fit = read_chords(
            evidence.chords, sheet.beats, sheet.duration_s, given.key or key, sheet.bass
        )
    sureness *= min(1, len({note.pitch % 12 for note in pitched}) / 6)
    sheet = replace(sheet, key=given.key or key, chords=given.chords or tuple(chords))
    if corrections.progression:
        sheet = replace(
            sheet, chords=repeat_progression(corrections.bars, sheet, corrections.downbeat)
        )
    if corrections.progression or given.chords:
        sheet, fit = fit_backing(sheet, chords), 1.0
    sureness, mode = (1.0, 1.0) if given.key else (sureness, mode)
    return _sure(sheet, key=sureness, mode=mode, chords=fit)


def _sure(sheet: LeadSheet, **confidence: float) -> LeadSheet:
    rounded = {name: round(float(value), 2) for name, value in confidence.items()}
    return replace(sheet, confidence={**sheet.confidence, **rounded})
