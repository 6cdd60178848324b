"""Chords that the user gives, and the backing notes moved to fit them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from ...chords import ParsedChord, parse_chord
from ...leadsheet import Chord, LeadSheet, Note

_EARLY_S = 0.06  # a note may come this long before the beat of its chord
_CLASH = 0.25  # the share of a backing's time outside a chord, from which it is another chord


def repeat_progression(
    bars: Sequence[Sequence[str]], sheet: LeadSheet, downbeat_s: float | None
) -> tuple[Chord, ...]:
    """`bars` over and over from the bar line nearest `downbeat_s`. Earlier chords stay."""
    lines_s = sheet.downbeats_s or [0.0]
    first = min(range(len(lines_s)), key=lambda bar: abs(lines_s[bar] - (downbeat_s or 0)))
    lines_s = lines_s[first:]
    chords = [
        c._replace(end_s=min(c.end_s, lines_s[0])) for c in sheet.chords if c.start_s < lines_s[0]
    ]
    last_s = lines_s[-1] - lines_s[-2] if len(lines_s) > 1 else sheet.duration_s - lines_s[-1]
    for count, (start_s, end_s) in enumerate(pairwise([*lines_s, lines_s[-1] + last_s])):
        symbols = bars[count % len(bars)]
        for place, symbol in enumerate(symbols):
            at_s = round(start_s + (end_s - start_s) * place / len(symbols), 4)
            if at_s < sheet.duration_s and not (chords and chords[-1].symbol == symbol):
                chords[-1:] = [chord._replace(end_s=at_s) for chord in chords[-1:]]
                chords.append(Chord(at_s, sheet.duration_s, symbol))
    return (*chords[:-1], chords[-1]._replace(end_s=sheet.duration_s))


def fit_backing(sheet: LeadSheet, heard: Sequence[Chord]) -> LeadSheet:
    """Move the bass and accompaniment onto each of the sheet's chords that they clash with.

    A chord that is the one `heard` there is left alone.
    """
    heard_s = [chord.start_s for chord in heard]
    parts = [list(sheet.bass), list(sheet.accompaniment)]
    starts_s = [[note.start_s + _EARLY_S for note in notes] for notes in parts]
    for start_s, end_s, symbol in sheet.chords:
        chord = parse_chord(symbol)
        over = heard[
            max(0, bisect_right(heard_s, start_s + 0.1) - 1) : bisect_left(heard_s, end_s - 0.1)
        ]
        is_new = any(not _is_same(parse_chord(old.symbol), chord) for old in over) or not over
        spans = [slice(bisect_left(own, start_s), bisect_left(own, end_s)) for own in starts_s]
        bass, inner = (notes[span] for notes, span in zip(parts, spans, strict=True))
        if chord and is_new and _clashes(bass, inner, chord):
            root = bass[0].pitch % 12 if bass else 0
            parts[0][spans[0]] = [
                _moved(n, (chord.bass,) if n.pitch % 12 == root else chord.pitch_classes, end_s)
                for n in bass
            ]
            parts[1][spans[1]] = [_moved(note, chord.pitch_classes, end_s) for note in inner]
        if chord and is_new:  # nor may earlier notes ring on against it
            for notes, span in zip(parts, spans, strict=True):
                for index in range(max(0, span.start - 32), span.start):
                    if (
                        notes[index].end_s > start_s
                        and notes[index].pitch % 12 not in chord.pitch_classes
                    ):
                        notes[index] = notes[index]._replace(end_s=start_s)
    bass_line, backing = (tuple(sorted(notes)) for notes in parts)
    return replace(sheet, bass=bass_line, accompaniment=backing)


def _is_same(one: ParsedChord | None, other: ParsedChord | None) -> bool:
    if not (one and other):
        return False
    return (one.pitch_classes[:3], one.bass) == (other.pitch_classes[:3], other.bass)


def _clashes(bass: list[Note], inner: list[Note], chord: ParsedChord) -> bool:
    held = [
        (note.end_s - note.start_s, note.pitch % 12 in chord.pitch_classes) for note in bass + inner
    ]
    outside_s = sum(length_s for length_s, fits in held if not fits)
    is_wrong_bass = bool(bass) and bass[0].pitch % 12 != chord.bass
    return is_wrong_bass or outside_s > _CLASH * sum(length_s for length_s, _ in held)


def _moved(note: Note, tones: Sequence[int], end_s: float) -> Note:
    """To the nearest of `tones`, and over by the end of its chord."""
    step = min(((tone - note.pitch + 6) % 12 - 6 for tone in tones), key=abs)
    return note._replace(pitch=note.pitch + step, end_s=min(note.end_s, end_s), curve=())
