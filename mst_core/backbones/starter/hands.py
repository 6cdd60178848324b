"""What one player can play: so many notes at once, and on a keyboard what two hands can span."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ...audio.regions import cut_note
from ...leadsheet import Note, Track
from .palette import FRETTED, KEYBOARDS, ONE_NOTE

_TENTH, _FINGERS = 16, 5
_MOST_NOTES = {
    "banjo": 5, "vibraphone": 4, "marimba": 4, "glockenspiel": 4, "steel drums": 4, "kalimba": 5,
    **dict.fromkeys(FRETTED - {"banjo"}, 6), **dict.fromkeys(ONE_NOTE, 1),
}  # fmt: skip
_TOGETHER_S = 0.06  # a note that would be let go sooner is not struck
_PRECEDENCE = {"melody": 0, "bass": 1, "chords": 2}


def playable(tracks: Sequence[Track], end_s: float, thins: bool = True) -> list[Track]:
    """`tracks` from time 0 to `end_s`, less the backing notes that their players cannot hold.

    Parts on one keyboard have one player, and so have all three on another instrument that plays
    chords. Any other track has its own. Unless it `thins`, every note stays.
    """
    tracks = [track._replace(notes=_one_at_a_key(track.notes, end_s)) for track in tracks]
    players: dict[object, list[int]] = defaultdict(list)
    for index, track in enumerate(tracks):
        name = track.instrument
        parts = {other.part for other in tracks if other.instrument == name}
        is_shared = name in KEYBOARDS or (len(parts) == 3 and _MOST_NOTES.get(name, 1) > 1)
        if thins and track.part != "drums":
            players[name if is_shared else index].append(index)
    for own in players.values():
        name = tracks[own[0]].instrument
        most = _MOST_NOTES.get(name, 2 * _FINGERS)
        fits = _in_two_hands if name in KEYBOARDS else lambda keys, most=most: len(keys) <= most
        for index, notes in zip(own, _thinned([tracks[n] for n in own], fits), strict=True):
            tracks[index] = tracks[index]._replace(notes=notes)
    return [track for track in tracks if track.notes]


def desks(track: Track) -> list[Track]:
    """Part-writing for an instrument of one note, as an upper and a lower player's tracks."""
    chords = defaultdict(list)
    for note in track.notes:
        chords[note.start_s].append(note)
    ranked = [sorted(notes, key=lambda note: -note.pitch) for notes in chords.values()]
    lines = (tuple(notes[n] for notes in ranked if len(notes) > n) for n in range(2))
    return [track._replace(notes=notes) for notes in lines if notes]


def _in_two_hands(keys: Sequence[int]) -> bool:
    left = [key for key in keys[:_FINGERS] if key - keys[0] <= _TENTH]
    right = keys[len(left) :]
    return not right or (len(right) <= _FINGERS and right[-1] - right[0] <= _TENTH)


def _thinned(tracks: Sequence[Track], fits: Callable[..., bool]) -> list[tuple[Note, ...]]:
    """Old backing notes are let go first, then new ones are left out. The tune is never touched."""
    rows = sorted(
        (note.start_s, _PRECEDENCE[track.part], owner, note)
        for owner, track in enumerate(tracks)
        for note in track.notes
    )
    notes: list[Note | None] = [row[3] for row in rows]

    def can_hold(held: Iterable[int]) -> bool:
        keys = sorted(rows[index][3].pitch for index in held)
        return len(set(keys)) == len(keys) and fits(keys)

    held: list[int] = []
    for index, (now_s, *_) in enumerate(rows):
        held = [n for n in held if rows[n][3].end_s > now_s] + [index]
        while not can_hold(held) and (backing := [n for n in held if rows[n][1]]):
            backing.sort(key=lambda n: (now_s - rows[n][0] < _TOGETHER_S, -rows[n][1], n))
            enough = (n for n in backing if can_hold(other for other in held if other != n))
            held.remove(gone := next(enough, backing[0]))
            is_heard = now_s - rows[gone][0] >= _TOGETHER_S
            notes[gone] = rows[gone][3]._replace(end_s=now_s) if is_heard else None
    return [
        tuple(sorted(note for row, note in zip(rows, notes, strict=True) if note and row[2] == n))
        for n in range(len(tracks))
    ]


def _one_at_a_key(notes: Iterable[Note], end_s: float) -> tuple[Note, ...]:
    """A key is released before it is struck again, and struck once for notes that start together."""
    keys: dict[int, list[Note]] = defaultdict(list)
    for note in sorted(notes):
        if note.start_s >= end_s or note.end_s <= 0.02:
            continue
        if note.start_s < 0 or note.end_s > end_s:
            note = cut_note(note, max(note.start_s, 0.0), min(note.end_s, end_s))
        played = keys[note.pitch]
        if played and played[-1].end_s > note.start_s:
            held = played.pop()
            if note.start_s - held.start_s > 0.015:
                played.append(held._replace(end_s=note.start_s))
        played.append(note)
    return tuple(sorted(note for played in keys.values() for note in played))
