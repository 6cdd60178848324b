"""Telling a bare tune from an accompanied one, and giving it a key and chords."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import torch

from ...chords import PITCH_CLASSES, pitch_class, spell_chord
from ...leadsheet import METRES, NO_CHORD, Chord, LeadSheet, Note
from .harmoniser import TRIADS, Harmoniser, Slots, key_evidence, read_slots
from .paths import best_path

# Semitones from a note to what it may also be heard as: itself, its wavering, and its overtones.
_GHOSTS = (0, 1, -1, -12, 12, 19, 24, 28, 31, 36)
_EARLY_S, _RINGS_S = 0.1, 0.8  # a ghost lies between this long before its note and this long after
_FOREIGN = 0.15  # of the tune's time: any more of other notes is an accompaniment
_STRETCH_S, _FOREIGN_S = 10.0, 5.0  # and so is this much within any one stretch
_DRUMMER_HITS = 6  # in one stretch
_SHORTEST_S, _UNBARRED_S, _LONGEST_S = 0.8, 1.5, 4.5  # of a slot

# Preferences beside the model's own, in nats for each slot.
_FIT = 3.0  # for a chord that holds all of the slot's notes
_PLAIN = np.array(  # pop's arrangers shun the tonic more than suits a hum or a folk tune
    [[0.7, 0, -0.5, 0.3, 0.3, -0.2, *[-1] * 5], [0, 0.3, 0, 0, 0, 0.6, 0, *[-1] * 4]]
)
_TONICS, _DOMINANTS = (0, 5), ([4], [2, 4, 6])  # places in `TRIADS`, in major and in minor
_OPENING, _CLOSING, _APPROACH = 1.5, 3.0, 1.0  # for the tonic at either end, and its dominant
_CHANGE = 0.6  # the likeliest path holds an unsure chord for longer than any arranger does
_KEY_CHANGE_COST = 12.0
_TELLING_SLOTS = 6  # any more mostly repeat them, and make the key no surer
_TONES = np.array(
    [np.roll(np.bincount([0, 4 - minor, 7], minlength=12), root) for root, minor in TRIADS]
)


def without_ghosts(sheet: LeadSheet, *, may_add: bool) -> LeadSheet:
    """A bare tune without the notes and hits that are only its echoes, overtones and consonants.

    Any other sheet comes back as it is. With `may_add`, clear notes in the tune's rests join it.
    """
    others = sorted(sheet.bass + sheet.accompaniment)
    if not sheet.melody:
        return sheet
    tune = np.array([note[:3] for note in sheet.melody])
    allowed_s = _FOREIGN * (tune[:, 1] - tune[:, 0]).sum()
    foreign_s, missed = np.zeros(int(sheet.duration_s / _STRETCH_S) + 1), list[Note]()
    for note in others:
        near = tune[
            np.searchsorted(tune[:, 1], note.start_s - _RINGS_S) : np.searchsorted(
                tune[:, 0], note.end_s
            )
        ]
        own = near[np.isin(note.pitch - near[:, 2], _GHOSTS)]
        length_s = note.end_s - note.start_s
        if _shared_s(note, own[:, 0] - _EARLY_S, own[:, 1] + _RINGS_S) > 0.8 * length_s:
            continue
        is_alone = _shared_s(note, near[:, 0], near[:, 1]) < 0.3 * length_s
        is_alone &= not missed or missed[-1].end_s < note.start_s + _EARLY_S
        if is_alone and tune[:, 2].min() - 5 <= note.pitch <= tune[:, 2].max() + 5:
            missed.append(note)
            length_s /= 3
        elif not len(near) or note.pitch < near[:, 2].min() - 2:  # no ghost lies under the tune
            length_s = 2 * max(length_s, 0.25)
        foreign_s[int(note.start_s / _STRETCH_S)] += length_s
        if foreign_s.sum() > allowed_s or foreign_s.max() > _FOREIGN_S:
            return sheet
    clear = [n for n in missed if may_add and n.level > 0.5 and n.end_s - n.start_s > 0.12]
    line = sorted([*sheet.melody, *clear])
    line[:-1] = [a._replace(end_s=min(a.end_s, b.start_s)) for a, b in pairwise(line)]
    melody = tuple(note for note in line if note.end_s > note.start_s)
    hits = np.bincount([int(hit.start_s / _STRETCH_S) for hit in sheet.drums], minlength=1)
    drums = sheet.drums if hits.max() >= _DRUMMER_HITS else ()
    return replace(sheet, melody=melody, bass=(), accompaniment=(), drums=drums)


def _shared_s(note: Note, starts_s: np.ndarray, ends_s: np.ndarray) -> float:
    """How long `note` lies within any of these spans, which are in order."""
    starts_s = np.maximum(starts_s, np.r_[note.start_s, ends_s][:-1]).clip(min=note.start_s)
    return float((ends_s.clip(max=note.end_s) - starts_s).clip(min=0).sum())


@torch.inference_mode()
def harmonise(
    model: Harmoniser, sheet: LeadSheet, key: str | None = None
) -> tuple[str, np.ndarray, list[Chord]]:
    """The key of a bare tune, its probability and its mode's, and chords on bars and half bars.

    The key is `key` if that is given. Otherwise the chords follow a tune that changes its key for
    good, as a singer who sinks does, and the key is the one that lasts longest.
    """
    edges_s, is_bar_line, is_rest = _slots(sheet)
    tune = np.array([(n.start_s, n.end_s, n.pitch + _off_pitch(n)) for n in sheet.melody])
    slots = read_slots(tune, edges_s, is_bar_line)
    gains, moves = model(Slots(*(own[None] for own in slots))), model.moves()
    held = slots.notes[:, 0].numpy()
    liked = np.tile(_preferences(held, tune, edges_s, sheet.duration_s), 2)
    liked[..., len(TRIADS) :] += _CHANGE
    evidence = key_evidence(gains + 0.5 * torch.from_numpy(liked).float(), moves)[0].numpy()
    evidence = evidence.reshape(24, -1).T  # keys are numbered 2 * scale + mode
    modulations = _KEY_CHANGE_COST * (np.eye(24) - 1)
    keys = np.full(len(held), _number(key)) if key else best_path(evidence, modulations)
    main = int(np.bincount(keys).argmax())
    totals = evidence[keys == main].mean(axis=0) * min(_TELLING_SLOTS, (keys == main).sum())
    odds = torch.from_numpy(totals).softmax(dim=0).numpy()

    symbols: list[str] = []
    for number, run in groupby(range(len(keys)), keys.__getitem__):
        (scale, mode), own = divmod(int(number), 2), list(run)
        total = gains[0, scale, mode, own].numpy() + liked[scale, mode, own]
        path = best_path(total, moves[mode].numpy()) % len(TRIADS)
        name = key or _name(int(number))
        symbols += _symbols(path, np.roll(held[own], -scale, axis=1), scale, mode, name)
    chords: list[Chord] = []
    for (start_s, end_s), symbol in zip(
        pairwise(edges_s.tolist()), np.where(is_rest, NO_CHORD, symbols).tolist(), strict=True
    ):
        if chords and chords[-1].symbol == symbol:
            start_s = chords.pop().start_s
        chords.append(Chord(start_s, end_s, symbol))
    chords[-1] = chords[-1]._replace(end_s=sheet.duration_s)
    silence = [Chord(0.0, chords[0].start_s, NO_CHORD)] * (chords[0].start_s > 0)
    return key or _name(main), np.array([odds[main], odds[main % 2 :: 2].sum()]), silence + chords


def _off_pitch(note: Note) -> float:
    return float(np.median(note.curve)) if note.curve else 0.0


def _name(number: int) -> str:
    scale, mode = divmod(number, 2)
    return f"{PITCH_CLASSES[(scale + 9 * mode) % 12]} {('major', 'minor')[mode]}"


def _number(key: str) -> int:
    tonic, mode = key.split()
    return 2 * ((pitch_class(tonic) + 3 * (mode == "minor")) % 12) + (mode == "minor")


def _slots(sheet: LeadSheet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges of the slots from the tune's first note to its last; which of those begin a bar,
    and which lie in a pause that has no beat.
    """
    lines = {0.0: False}
    for beat, after in pairwise([*sheet.beats, *sheet.beats[-1:]]):
        half = METRES.get(beat.metre, 1) / 2
        is_half = beat.number - 1 == half and half * (after.time_s - beat.time_s) > _SHORTEST_S
        if (beat.number == 1 or is_half) and beat.time_s < sheet.duration_s - 0.1:
            lines[beat.time_s if beat.time_s > 0.15 else 0.0] = beat.number == 1
    starts_s, ends_s = np.array([note[:2] for note in sheet.melody]).T
    beats_s = np.array(sheet.beats_s)
    for first_s, last_s in pairwise([*lines, sheet.duration_s]):
        if last_s - first_s > _LONGEST_S:  # a long bar is split at beats, and free time at notes
            inside_s = beats_s[(beats_s > first_s) & (beats_s < last_s)]
            is_counted = np.diff(np.r_[first_s, inside_s, last_s]).max() < _UNBARRED_S
            pauses_s = ends_s[np.r_[starts_s[1:], np.inf] - ends_s > _LONGEST_S] + _UNBARRED_S
            places_s = inside_s if is_counted else np.sort(np.r_[starts_s, pauses_s])
            for time_s in places_s[(places_s > first_s) & (places_s < last_s - _SHORTEST_S)]:
                if time_s >= first_s + _UNBARRED_S:
                    lines[first_s := float(time_s)] = True
    times_s = np.array([*sorted(lines), sheet.duration_s])
    first = min(np.searchsorted(times_s, starts_s[0], "right"), len(lines)) - 1
    last = np.searchsorted(times_s, max(starts_s[-1] + 0.2, ends_s[-1] - 0.4))
    edges_s = times_s[first : max(first + 1, last) + 1]
    if len(edges_s) > 2 and edges_s[1] - starts_s[0] < _SHORTEST_S:  # a pickup has the next chord
        edges_s, first = np.delete(edges_s, 1), first + 1
    is_bar_line = np.array([lines[time_s] for time_s in times_s[first:][: len(edges_s) - 1]])
    sounding = np.searchsorted(starts_s, edges_s[1:]) - np.searchsorted(ends_s, edges_s[:-1])
    is_rest = (sounding == 0) & (np.diff(np.searchsorted(beats_s, edges_s)) == 0)
    return edges_s, is_bar_line, is_rest


def _preferences(
    held: np.ndarray, tune: np.ndarray, edges_s: np.ndarray, duration_s: float
) -> np.ndarray:
    """Gains for chords that fit the tune, are plain, and make a cadence: (12, 2, slots, triads)."""
    shares = held / (held.sum(axis=1, keepdims=True) + 0.1)
    fits = np.stack([np.roll(shares, -scale, axis=1) @ _TONES.T for scale in range(12)])
    gains = _FIT * fits[:, None] + _PLAIN[:, None]
    start_s, end_s, pitch = tune[-1]
    # A recording that is cut off in a phrase has no cadence.
    has_ended = end_s < duration_s - 0.2 or end_s - start_s > 0.7
    final = int(np.searchsorted(edges_s[:-1], start_s + 0.2)) - 1
    for mode, tonic in enumerate(_TONICS):
        gains[:, mode, 0, tonic] += _OPENING * (fits[:, 0, tonic] > 0.4)
        degrees = (round(pitch) - np.arange(12)) % 12
        closes = has_ended * _TONES[tonic, degrees] * np.where(degrees == TRIADS[tonic][0], 1, 0.6)
        gains[:, mode, final:, tonic] += _CLOSING * closes[:, None]
        for dominant in _DOMINANTS[mode] if final > 0 else ():
            gains[:, mode, final - 1, dominant] += _APPROACH * closes
    return gains


def _symbols(
    path: Sequence[int], held: np.ndarray, scale: int, mode: int, key: str
) -> Iterator[str]:
    """One for each slot. The dominant gets its seventh where the tune dwells on that."""
    for place, run in groupby(range(len(path)), path.__getitem__):
        (root, is_minor), own = TRIADS[place], held[list(run)]
        has_seventh = own[:, (root + 10) % 12].sum() > 0.25 * own.sum()
        quality = "m" if is_minor else "7" * bool(place == _DOMINANTS[mode][-1] and has_seventh)
        yield from [spell_chord((scale + root) % 12, quality, key)] * len(own)
