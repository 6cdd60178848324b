"""How the starter's own voices are played: touch, variation, palm mutes and the hi-hat's choke."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from random import Random
from statistics import median
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ...leadsheet import Note, Track
from .amplifier import AMPS, CLEAN_STRINGS, Amplifier, pickup
from .palette import INSTRUMENTS, KIT, nearest_drum
from .sounds import Performer, Sound

if TYPE_CHECKING:
    from .orchestra import Orchestra

ROUND_ROBIN = 3  # takes of each drum, which follow each other
_FITTED_LEVEL = 0.75  # the velocity that the voices were recorded at
_TOUCH = 1.5  # the treble's amplitude goes with this power of the velocity, beyond the note's own
_NO_TOUCH = ("pipe organ", "electric organ", "harpsichord")
_VARIATION = 0.3  # the most that an upper partial differs from note to note, as a share
_UNEVEN_DB = 0.5
_LONGEST_SHARED_S = 4.5  # a longer note is too rare to be worth its memory
_DAMPED_S = 0.035  # a guitarist stops the strings, or the amplifier would keep them ringing
_MUTE_S, _MUTE_LEVEL, _MUTE_DECAY_S = 0.2, 0.62, 0.05
_SECOND_GUITAR_S = (0.006, 0.016)  # how much later the other side of a double-tracked part is
_DETUNE = 0.05  # and how many semitones sharp
_ATTACK_S = 0.05
_HATS, _OPEN_HAT, _CHOKE_S = (42, 44, 46), 46, 0.03


def release(seconds: float, rate: int) -> np.ndarray:
    """A fall of 40 dB that ends at 0."""
    return (0.01 ** np.linspace(0, 1, int(seconds * rate), dtype=np.float32) - 0.01) / 0.99


def choked(notes: Sequence[Note], rate: int) -> list[int | None]:
    """For each open hi-hat, the samples until the hat is next played and has fallen silent."""
    lengths, next_s = list[int | None](), None
    for note in reversed(notes):
        lengths.append(None)
        if note.pitch == _OPEN_HAT and next_s is not None and next_s > note.start_s:
            lengths[-1] = int((next_s - note.start_s + _CHOKE_S) * rate)
        if note.pitch in _HATS:
            next_s = note.start_s
    return lengths[::-1]


def attack_level(wave: np.ndarray, rate: int) -> float:
    """The root mean square of the loudest moment of a drum's (channels, samples)."""
    span = round(_ATTACK_S * rate)
    energy = np.pad(np.square(wave[:, : rate // 2], dtype=float).mean(axis=0), span).cumsum()
    return math.sqrt((energy[span:] - energy[:-span]).max() / span)


def hit_sound(
    start: int, rows: np.ndarray, weights: np.ndarray, most: int | None, rate: int
) -> Sound:
    """A drum's sound, cut short if `choked` says so."""
    if most is None or most >= rows.shape[1]:
        return Sound(start, rows, weights)
    return Sound(start, rows[:, :most], weights, release(_CHOKE_S, rate))


def stage_pan(track: Track, pitch: int) -> float:
    """Chord notes fan out by pitch, as players on a stage do. The tune and bass are central."""
    return 0.5 * math.sin(2.1 * pitch) if track.part == "chords" else 0.0


def sides(pan: float) -> np.ndarray:
    """(2, 1): gains for the left and right that keep the power."""
    return np.sqrt(np.array([[1 - pan], [1 + pan]], np.float32))


def uneven(random: Random) -> float:
    """A gain close to 1, as no two strokes are quite as hard."""
    return 10 ** (random.uniform(-_UNEVEN_DB, _UNEVEN_DB) / 20)


def random_for(track: Track) -> Random:
    return Random(zlib.crc32(f"{track.part} {track.instrument}".encode()))


class _Strokes:
    """Where each note is struck. A key is never struck near where it was the last time."""

    def __init__(self, track: Track) -> None:
        self.random, self._places = random_for(track), dict[int, float]()

    def place(self, pitch: int) -> float:
        """From -1 to 1."""
        moved = self._places.get(pitch, self.random.random()) + self.random.uniform(0.3, 0.7)
        self._places[pitch] = moved % 1
        return 2 * self._places[pitch] - 1


class VoicePlayer(Performer):
    """A pitched voice. A note blends three rows: its wave, its treble, and an echo of that.

    The echo is shorter than a period, so it raises some partials and lowers others, as a slightly
    different place of the hammer, pick or bow does.
    """

    def __init__(self, orchestra: "Orchestra", track: Track, tuning: float, rate: int) -> None:
        self.channels = 2 if track.part == "chords" else 1
        self._orchestra, self._track, self._tuning, self._rate = orchestra, track, tuning, rate
        self._voice = track.instrument
        self._release = release(INSTRUMENTS[track.instrument].release_s, rate)
        self._touch = 0.0 if track.instrument in _NO_TOUCH else _TOUCH
        self._longest_s: dict[int, float] = {}
        for note in track.notes:
            if not note.curve and (length_s := note.end_s - note.start_s) <= _LONGEST_SHARED_S:
                self._longest_s[note.pitch] = max(length_s, self._longest_s.get(note.pitch, 0))
        self._shared: dict[tuple[int, float], np.ndarray] = {}

    def sounds(self, notes: Sequence[Note]) -> Iterator[Sound]:
        strokes = _Strokes(self._track)
        for note in notes:
            weights = note.level**2 * self._blend(note, strokes)
            if self.channels == 2:
                weights = sides(stage_pan(self._track, note.pitch)) * weights
            yield Sound(round(note.start_s * self._rate), self._rows(note), weights, self._release)

    def forget(self) -> None:
        self._shared.clear()

    def _blend(self, note: Note, strokes: _Strokes) -> np.ndarray:
        treble = (min(note.level, 1.0) / _FITTED_LEVEL) ** self._touch
        gain = uneven(strokes.random)
        echo = treble * _VARIATION * strokes.place(note.pitch)
        return np.array([[gain, gain * (treble - 1), gain * echo]], np.float32)

    def _rows(self, note: Note, detune: float = 0.0) -> np.ndarray:
        """(3, samples): the note until its release has ended."""
        length_s, longest_s = note.end_s - note.start_s, self._longest_s.get(note.pitch, 0)
        samples = round(length_s * self._rate) + len(self._release)
        if note.curve or length_s > longest_s + 1e-6:
            return self._made(note.pitch, detune, samples, note.curve)
        if (rows := self._shared.get((note.pitch, detune))) is None:
            most = round(longest_s * self._rate) + len(self._release) + 1
            rows = self._shared[note.pitch, detune] = self._made(note.pitch, detune, most, ())
        return rows[:, :samples]

    def _made(self, pitch: int, detune: float, samples: int, curve: Sequence[float]) -> np.ndarray:
        rate, tuning = self._rate, self._tuning + detune
        if curve:
            wave = self._orchestra.bent(self._voice, pitch, tuning, samples, curve, rate)
        else:
            wave = self._orchestra.note(self._voice, pitch, tuning, samples / rate, rate)[:samples]
        root_hz = 440 * 2 ** ((pitch - 69) / 12)
        rows = np.empty((3, samples), np.float32)
        rows[0] = self._picked_up(wave)
        attack = rows[0, : rate // 10]
        slope = float(np.linalg.norm(np.diff(attack)) / (np.linalg.norm(attack) + 1e-9))
        centre_hz = slope * rate / math.tau
        rows[1] = treble_of(rows[0], rate, min(max(2.5 * root_hz, 1.5 * centre_hz, 500), 6000))
        lag = min(samples - 1, max(1, round(0.29 * rate / root_hz)))
        rows[2, :lag], rows[2, lag:] = 0, rows[1, :-lag]
        return rows

    def _picked_up(self, wave: np.ndarray) -> np.ndarray:
        return wave


class Guitarist(VoicePlayer):
    """Clean strings through one amplifier. Chords are played twice, to the left and the right."""

    def __init__(self, orchestra: "Orchestra", track: Track, tuning: float, rate: int) -> None:
        super().__init__(orchestra, track, tuning, rate)
        self._voice, self._amp = CLEAN_STRINGS, AMPS[track.instrument]
        self._pickup = pickup(self._amp, rate, is_line=track.part != "chords")
        self._release = release(_DAMPED_S, rate)
        time_s = np.arange(int((_MUTE_S + 2 * _DAMPED_S) * rate), dtype=np.float32) / rate
        self._muting = np.exp(-time_s / _MUTE_DECAY_S)

    def sounds(self, notes: Sequence[Note]) -> Iterator[Sound]:
        strokes, rate = _Strokes(self._track), self._rate
        late_s, chord_s, waiting = 0.0, -math.inf, list[Sound]()
        for note in notes:
            start = round(note.start_s * rate)
            while waiting and waiting[0].start <= start:
                yield waiting.pop(0)
            yield self._pluck(note, start, 0, strokes)
            if self.channels == 2:
                if note.start_s > chord_s + 0.05:
                    late_s = strokes.random.uniform(*_SECOND_GUITAR_S)
                chord_s = note.start_s
                waiting.append(self._pluck(note, start + round(late_s * rate), 1, strokes))
        yield from waiting

    def effect(self) -> Callable[[Tensor], Tensor]:
        amplifier = Amplifier(self._amp, self._rate)
        # Clipping leaves nothing of the notes' level, so the amplifier's volume gives it back.
        volume = 1.5 * median(note.level for note in self._track.notes) ** 2
        return lambda strings: amplifier(strings).mul_(volume)

    def _pluck(self, note: Note, start: int, side: int, strokes: _Strokes) -> Sound:
        rows, fade = self._rows(note, side * _DETUNE), self._release
        weights = np.zeros((self.channels, 3), np.float32)
        weights[side] = note.level**2 * self._blend(note, strokes)
        if note.end_s - note.start_s <= _MUTE_S + 1e-6 and note.level <= _MUTE_LEVEL:
            # The palm takes the treble at once, and the rest soon after.
            weights[side] = weights[side, 0] * np.array(
                [0.6, -0.6, 0.1 * strokes.random.uniform(-1, 1)]
            )
            fade = self._muting[: rows.shape[1]].copy()
            fade[-len(self._release) :] *= self._release
        return Sound(start, rows, weights, fade)

    def _picked_up(self, wave: np.ndarray) -> np.ndarray:
        return self._pickup(torch.from_numpy(wave)[None])[0, : len(wave)].numpy()


class Drummer(Performer):
    channels = 2

    def __init__(self, orchestra: "Orchestra", track: Track, rate: int) -> None:
        self._orchestra, self._track, self._rate = orchestra, track, rate

    def sounds(self, notes: Sequence[Note]) -> Iterator[Sound]:
        random, rate, counts = random_for(self._track), self._rate, dict.fromkeys(KIT, -1)
        for note, most in zip(notes, choked(notes, rate), strict=True):
            name = nearest_drum(note.pitch)
            counts[name] += 1
            rows = self._orchestra.hit_rows(
                self._track.instrument, name, counts[name] % ROUND_ROBIN, rate
            )
            gain = note.level**2 * 10 ** (KIT[name].gain_db / 20) * uneven(random)
            treble = min(note.level, 1.0) / _FITTED_LEVEL * random.uniform(0.9, 1.1)
            blend = gain * np.array([1, treble - 1], np.float32)
            weights = sides(KIT[name].pan) * blend
            yield hit_sound(round(note.start_s * rate), rows, weights, most, rate)


def treble_of(wave: np.ndarray, rate: int, corner_hz: float) -> np.ndarray:
    """What a moving average leaves of `wave`: half of it at the corner, and all of it far above."""
    reach = max(1, round(0.3 * rate / corner_hz))
    sums = torch.from_numpy(np.pad(wave, (reach + 1, reach))).cumsum(0).numpy()
    treble = wave - (sums[2 * reach + 1 :] - sums[: len(wave)]) / (2 * reach + 1)
    treble[:reach] *= np.arange(reach)[: len(wave)] / reach
    return treble
