"""Sharing MIDI's sixteen channels among tracks, and the messages that play a track on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
from mido import Message

from ..leadsheet import CURVE_STEP_S, Note, Track
from .container import DRUM_CHANNEL, PART_CODES, PART_CONTROLLER
from .tempo_map import TempoMap

_CHANNELS = [channel for channel in range(16) if channel != DRUM_CHANNEL]
_BEND_RANGES = (2, 12, 24)  # semitones; the first is right even where the declaration is ignored
_RELEASE_S = 2.0  # a channel passes to another instrument only once its last note has died away
_VOLUME, _PEDAL, _ALL_NOTES_OFF = 7, 64, 123
_FULL_VOLUME = 100  # where General MIDI leaves a channel


class Timed(NamedTuple):
    """A message at its tick. Of those at one tick, lower ranks come first."""

    tick: int
    rank: int
    message: Message


@dataclass
class Lane:
    """Notes of one track that can share a channel, whose bend applies to all that sound."""

    notes: list[Note] = field(default_factory=list)
    end_s: float = 0.0
    bent_until_s: float = 0.0
    port: int = 0
    channel: int = DRUM_CHANNEL
    set_up_s: float = 0.0
    is_last: bool = True  # no other lane takes over its channel


def assign_channels(tracks: Sequence[Track]) -> list[list[Lane]]:
    """The lanes of each track. Past fifteen, they take turns on a channel, or use another port."""
    lanes = [_lanes(track) for track in tracks]
    pitched = [own for track, own in zip(tracks, lanes, strict=True) if track.part != "drums"]
    waiting = [own[0] for own in pitched] + [lane for own in pitched for lane in own[1:]]
    if len(waiting) > len(_CHANNELS):
        waiting.sort(key=lambda lane: lane.notes[0].start_s)
    latest: dict[tuple[int, int], Lane] = {}
    for lane in waiting:
        start_s = lane.notes[0].start_s
        for port in count():
            places = [(port, channel) for channel in _CHANNELS]
            free = [place for place in places if place not in latest]
            free += [p for p in places if p in latest and latest[p].end_s + _RELEASE_S < start_s]
            if free:
                break
        lane.port, lane.channel = free[0]
        if before := latest.get(free[0]):
            before.is_last, lane.set_up_s = False, start_s - 0.1
        latest[free[0]] = lane
    kits = [own[0] for track, own in zip(tracks, lanes, strict=True) if track.part == "drums"]
    for lane in sorted(kits, key=lambda lane: lane.notes[0].start_s)[1:]:
        lane.set_up_s = lane.notes[0].start_s
    return lanes


def play_lane(
    lane: Lane, track: Track, tuning: float, tempo_map: TempoMap, last_tick: int
) -> Iterator[Timed]:
    """Every message of a lane: its set-up, its notes, its bends and its pedal."""

    def message(kind: str, **values: int) -> Message:
        return Message(kind, skip_checks=True, channel=lane.channel, **values)

    def control(number: int, value: int) -> Message:
        return message("control_change", control=number, value=value)

    first = int(tempo_map.ticks([lane.set_up_s])[0])
    code = PART_CODES["double" if track.is_double else track.part]
    yield Timed(first, 1, message("program_change", program=int(track.program)))
    yield Timed(first, 1, control(PART_CONTROLLER, code))
    yield Timed(first, 1, control(_VOLUME, min(max(1, round(_FULL_VOLUME * track.volume)), 127)))
    for down_s, up_s in _pedalled(lane, track):
        down, up = tempo_map.ticks([max(down_s, lane.set_up_s), up_s]).tolist()
        yield Timed(down, 2, control(_PEDAL, 127))
        yield Timed(up, 2, control(_PEDAL, 0))
        last_tick = max(last_tick, up)
    if track.part != "drums":
        times_s, semitones = _bends(lane, tuning)
        widest = np.abs(semitones).max()
        reach = next((reach for reach in _BEND_RANGES if widest <= reach), _BEND_RANGES[-1])
        # Registered parameter 0 is the range of the bend; parameter 127 closes the entry.
        for number, value in ((101, 0), (100, 0), (6, reach), (38, 0), (101, 127), (100, 127)):
            yield Timed(first, 1, control(number, value))
        wheel = np.rint(semitones / reach * 8192).clip(-8192, 8191).astype(int)
        moved = np.concatenate([[True], np.diff(wheel) != 0])
        for tick, pitch in zip(tempo_map.ticks(times_s[moved]), wheel[moved], strict=True):
            yield Timed(int(tick), 2, message("pitchwheel", pitch=int(pitch)))
    for start, end, pitch, velocity in _key_presses(lane.notes, tempo_map):
        yield Timed(start, 3, message("note_on", note=pitch, velocity=velocity))
        yield Timed(end, 0, message("note_off", note=pitch, velocity=64))
        last_tick = max(last_tick, end)
    if lane.is_last:  # readers end the grid at the last message, so this keeps closing bars
        yield Timed(last_tick, 4, control(_ALL_NOTES_OFF, 0))


def _lanes(track: Track) -> list[Lane]:
    lanes = [Lane()]
    for note in sorted(track.notes):
        is_bent = track.part != "drums" and any(note.curve)
        for lane in lanes:
            if (lane.end_s if is_bent else lane.bent_until_s) <= note.start_s + 1e-4:
                break
        else:
            lanes.append(lane := Lane())
        lane.notes.append(note)
        lane.end_s = max(lane.end_s, note.end_s)
        if is_bent:
            lane.bent_until_s = note.end_s
    for lane in lanes:
        lane.end_s = max([lane.end_s, *(up_s for _, up_s in _pedalled(lane, track))])
    return lanes


def _pedalled(lane: Lane, track: Track) -> list[tuple[float, float]]:
    """The spans of the track's pedal that reach the lane's notes."""
    first_s, last_s = lane.notes[0].start_s, max(note.end_s for note in lane.notes)
    return [(down, up) for down, up in sorted(track.pedal) if down < last_s and up > first_s]


def _bends(lane: Lane, tuning: float) -> tuple[np.ndarray, np.ndarray]:
    """Times and semitones. A note's last bend stays through its release, until the next note."""
    times_s, semitones = [lane.set_up_s], [0.0]
    for note in lane.notes:
        steps = max(1, int(np.ceil((note.end_s - note.start_s) / CURVE_STEP_S - 0.05)))
        curve = note.curve[:steps] or (0.0,)
        times_s += [note.start_s + step * CURVE_STEP_S for step in range(len(curve))]
        semitones += curve
    return np.array(times_s), np.array(semitones) + tuning


def _key_presses(notes: list[Note], tempo_map: TempoMap) -> list[list[int]]:
    """[first tick, last tick, pitch, velocity] of notes in the order of time.

    A key cannot be down twice. Where two notes of one pitch overlap, the later one strikes it
    again and holds it until both have ended.
    """
    starts = tempo_map.ticks([note.start_s for note in notes]).tolist()
    ends = tempo_map.ticks([note.end_s for note in notes]).tolist()
    presses: list[list[int]] = []
    latest: dict[int, list[int]] = {}
    for note, start, end in zip(notes, starts, ends, strict=True):
        pitch, velocity = int(note.pitch), min(max(1, round(127 * note.level)), 127)
        end = max(end, start + 1)
        if (held := latest.get(pitch)) and held[1] > start:
            end = max(end, held[1])
            if held[0] == start:
                held[1], held[3] = end, max(held[3], velocity)
                continue
            held[1] = start
        latest[pitch] = [start, end, pitch, velocity]
        presses.append(latest[pitch])
    return presses
