"""From a MIDI file's messages to its notes in seconds, with pedal, volume and bends applied."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from mido import Message, MidiFile

from ..leadsheet import CURVE_STEP_S, Note
from .container import DRUM_CHANNEL, PART_CODES, PART_CONTROLLER
from .tempo_map import DEFAULT_TEMPO, TempoMap

TEXT_KINDS = ("text", "marker", "lyrics", "cue_marker")
_PLAYING = ("note_on", "note_off", "control_change", "program_change", "pitchwheel")
_VOLUME, _EXPRESSION, _PEDAL, _RESET = 7, 11, 64, 121
_STUCK_S = 4.0  # how long a note lasts that is never released
_SHORTEST_S = 0.05  # and one that is released as it is struck, as drum hits often are
_LONGEST_CURVE = 3000  # a minute; a longer note keeps its last bend
_STEADY = 0.01  # semitones

Events = list[tuple[int, Message]]  # each at its tick


class Text(NamedTuple):
    time_s: float
    kind: str  # one of `TEXT_KINDS`
    text: str


@dataclass(frozen=True)
class MidiVoice:
    """What one program plays on one channel of one track."""

    name: str  # of its track, in lower case; empty where several channels are merged under it
    code: str | None  # the one of `PART_CODES` that its channel was marked with
    program: int
    is_drums: bool
    notes: tuple[Note, ...]
    released_s: tuple[float, ...]  # when the key of each note came up, whatever the pedal did


class _Press(NamedTuple):
    start: int
    released: int | None
    end: int | None
    pitch: int
    velocity: int
    program: int


class Messages:
    """A file's messages sorted by what they are for. Notes are only made when `voices` is called."""

    def __init__(self, midi: MidiFile) -> None:
        self.meta: dict[str, Events] = defaultdict(list)
        self._names: dict[int, list[str]] = defaultdict(list)
        self._playing: dict[tuple[int, int, int], Events] = defaultdict(list)
        self.last_tick = self.last_note_tick = self.note_count = 0
        for index, track in enumerate(midi.tracks):
            port = 0
            for tick, message in zip(accumulate(m.time for m in track), track, strict=True):
                if message.type in _PLAYING:
                    self._playing[index, port, message.channel].append((tick, message))
                    if message.type.startswith("note"):
                        self.last_note_tick = max(self.last_note_tick, tick)
                        self.note_count += _is_struck(message)
                elif message.type == "midi_port":
                    port = message.port
                elif message.type == "track_name":
                    self._names[index].append(" ".join(_decoded(message.name).lower().split()))
                else:
                    self.meta[message.type].append((tick, message))
                self.last_tick = max(self.last_tick, tick)
        for events in self.meta.values():
            events.sort(key=lambda event: event[0])
        self.has_grid = midi.ticks_per_beat > 0
        self.tempo_map = self._tempo_map(midi.ticks_per_beat)

    def seconds(self, tick: int) -> float:
        return float(self.tempo_map.seconds([tick])[0])

    def texts(self) -> list[Text]:
        """Every event of words, in the order of time."""
        events = [(tick, kind, m.text) for kind in TEXT_KINDS for tick, m in self.meta[kind]]
        times_s = self.tempo_map.seconds([tick for tick, _, _ in events]).tolist()
        texts = [
            Text(time_s, kind, _decoded(text).strip())
            for time_s, (_, kind, text) in zip(times_s, events, strict=True)
        ]
        return sorted((text for text in texts if text.text), key=lambda text: text.time_s)

    def voices(self) -> tuple[list[MidiVoice], float]:
        """The voices, and the tuning in semitones that their curves are measured from."""
        sounding = {
            place: events
            for place, events in self._playing.items()
            if any(_is_struck(message) for _, message in events)
        }
        # A track without notes may set up a channel for the others. Tracks with notes keep their
        # controllers to themselves, since many DAWs export every track on the first channel.
        shared: dict[tuple[int, int], Events] = defaultdict(list)
        for place, events in self._playing.items():
            if place not in sounding:
                shared[place[1:]] += events
        channels = {
            place: _Channel(sorted(shared[place[1:]] + events, key=lambda event: event[0]))
            for place, events in sounding.items()
        }
        votes: Counter[float] = Counter()
        for (_, _, number), channel in channels.items():
            if number != DRUM_CHANNEL:
                votes[round(channel.first_bend, 3)] += len(channel.presses)
        tuning = max(votes, key=votes.__getitem__, default=0.0)
        tuning = tuning if abs(tuning) <= 0.51 else 0.0

        codes: dict[int, set[str | int]] = defaultdict(set)
        for (index, _, number), channel in channels.items():
            codes[index].add(channel.code or number)
        voices = []
        for (index, _, number), channel in channels.items():
            names = self._names[index]
            name = names[0] if len(set(names)) == len(codes[index]) == 1 else ""
            is_drums = number == DRUM_CHANNEL or name in ("drums", "drum", "drum kit")
            for program, played in channel.notes(self.tempo_map, tuning, is_drums).items():
                notes, released_s = zip(*sorted(played), strict=True)
                voices.append(MidiVoice(name, channel.code, program, is_drums, notes, released_s))
        return voices, tuning

    def _tempo_map(self, division: int) -> TempoMap:
        if division < 0:  # frames in a second and ticks in a frame, with no tempo
            frames = -(division >> 8)
            second = round(1e6 * (1.001 if frames == 29 else 1))
            return TempoMap((30 if frames == 29 else frames) * (division % 256), ((0, second),), ())
        tempos = {0: DEFAULT_TEMPO} | {
            tick: m.tempo for tick, m in self.meta["set_tempo"] if m.tempo
        }
        signatures = {0: (4, 4)} | {
            tick: (m.numerator, m.denominator)
            for tick, m in self.meta["time_signature"]
            if m.numerator and m.denominator <= 64
        }
        changes = tuple((tick, top, bottom) for tick, (top, bottom) in signatures.items())
        return TempoMap(division, tuple(tempos.items()), changes)


class _Channel:
    """Plays one channel's messages through, as a synthesiser would."""

    def __init__(self, events: Events) -> None:
        self.presses: list[_Press] = []
        self.code: str | None = None
        self._bends, self._gains = [(0, 0.0)], [(0, 1.0)]
        self._down: dict[int, deque[int]] = defaultdict(deque)  # pitch: indices of presses
        self._sustained: dict[int, list[int]] = defaultdict(list)
        self._controls = {_VOLUME: 100, _EXPRESSION: 127, _PEDAL: 0, 100: 127, 101: 127}
        self._reach, program = 2.0, 0
        for tick, message in events:
            if _is_struck(message):
                self._end(self._sustained.pop(message.note, []), tick)
                self._down[message.note].append(len(self.presses))
                self.presses.append(
                    _Press(tick, None, None, message.note, message.velocity, program)
                )
            elif message.type.startswith("note"):
                self._release(message.note, tick)
            elif message.type == "pitchwheel":
                self._bends.append((tick, message.pitch / 8192 * self._reach))
            elif message.type == "program_change":
                program = message.program
            else:
                self._control(message.control, message.value, tick)
        early = [bend for tick, bend in self._bends[1:2] if tick <= self.presses[0].start]
        self.first_bend = early[0] if early else 0.0

    def notes(
        self, tempo_map: TempoMap, tuning: float, is_drums: bool
    ) -> dict[int, list[tuple[Note, float]]]:
        """For each program, its notes with the times that their keys came up."""
        ticks = np.array([press[:3] for press in self.presses], dtype=np.float64)
        starts_s, released_s, ends_s = tempo_map.seconds(ticks).T  # NaN for what never came
        released_s = np.where(np.isnan(released_s), starts_s + _STUCK_S, released_s)
        released_s = np.where(released_s > starts_s, released_s, starts_s + _SHORTEST_S)
        ends_s = np.fmax(ends_s, released_s)
        bent_s, bends = tempo_map.seconds([t for t, _ in self._bends]), np.array(self._bends)[:, 1]
        gains = np.array(self._gains)
        firsts = np.searchsorted(gains[:, 0], ticks[:, 0], side="right") - 1
        lasts = np.searchsorted(gains[:, 0], np.fmax(ticks[:, 0], ticks[:, 1]))
        is_bent = not is_drums and len(bends) > 1 and np.abs(bends[1:] - tuning).max() > _STEADY

        played = defaultdict(list)
        rows = np.stack([starts_s, released_s, ends_s], axis=1).tolist()
        for press, (start_s, up_s, end_s), first, last in zip(
            self.presses, rows, firsts, lasts, strict=True
        ):
            gain = float(gains[first : max(first + 1, last), 1].max())  # a swell counts at its peak
            curve = _curve(start_s, end_s, bent_s, bends, tuning) if is_bent else ()
            if gain > 0:
                level = min(1.0, gain * press.velocity / 127)
                played[press.program].append(
                    (Note(start_s, end_s, press.pitch, level, curve), up_s)
                )
        return played

    def _release(self, pitch: int, tick: int) -> None:
        if self._down[pitch]:
            index = self._down[pitch].popleft()
            self.presses[index] = self.presses[index]._replace(released=tick)
            if self._controls[_PEDAL] >= 64 and not self._down[pitch]:
                self._sustained[pitch].append(index)

    def _end(self, indices: list[int], tick: int) -> None:
        for index in indices:
            self.presses[index] = self.presses[index]._replace(end=tick)

    def _control(self, number: int, value: int, tick: int) -> None:
        controls = self._controls
        controls[number] = value
        if number in (6, 38) and controls[100] == controls[101] == 0:
            self._reach = value if number == 6 else int(self._reach) + value / 100
        elif number in (98, 99):  # data entry now goes to an unregistered parameter
            controls[100] = controls[101] = 127
        elif number == PART_CONTROLLER:
            self.code = next((part for part, code in PART_CODES.items() if code == value), None)
        elif number == _RESET:
            controls |= {_EXPRESSION: 127, _PEDAL: 0}
            self._bends.append((tick, 0.0))
        elif number in (120, 123):  # all sound off, all notes off
            for pitch, down in self._down.items():
                while down and self.presses[down[0]].start < tick:
                    self._release(pitch, tick)
        if number in (_VOLUME, _EXPRESSION, _RESET):
            self._gains.append((tick, controls[_VOLUME] / 100 * controls[_EXPRESSION] / 127))
        if controls[_PEDAL] < 64:
            while self._sustained:
                self._end(self._sustained.popitem()[1], tick)


def _curve(
    start_s: float, end_s: float, bent_s: np.ndarray, bends: np.ndarray, tuning: float
) -> tuple[float, ...]:
    """The bend in the middle of each step of a note, or nothing if the note is not bent."""
    steps = min(max(1, math.ceil((end_s - start_s) / CURVE_STEP_S - 0.05)), _LONGEST_CURVE)
    edges_s = np.minimum(start_s + CURVE_STEP_S * np.arange(steps + 1), end_s)
    at = np.searchsorted(bent_s, (edges_s[:-1] + edges_s[1:]) / 2, side="right") - 1
    curve = bends[at] - tuning
    return tuple(curve.round(3).tolist()) if np.abs(curve).max() > _STEADY else ()


def _is_struck(message: Message) -> bool:
    return message.type == "note_on" and message.velocity > 0


def _decoded(text: str) -> str:
    """MIDI names no encoding. mido reads Latin-1, but today's programs write UTF-8."""
    try:
        return text.encode("latin-1").decode("utf-8").strip("\0")
    except UnicodeDecodeError:
        return text.strip("\0")
