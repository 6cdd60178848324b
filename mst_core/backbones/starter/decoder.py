"""From the notes of an arrangement to sound. It plays those notes and nothing else."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from scipy.signal import butter, lfilter, oaconvolve
from torch import Tensor
from torch.nn import functional

from ...audio.cores import side_by_side
from ...features.spectrum import FRAME_RATE_HZ
from ...leadsheet import PARTS, Note, Track
from ...types import Audio
from .orchestra import Orchestra
from .palette import DRUMS, INSTRUMENTS, nearest_drum
from .room import Room
from .voices import SYNTH_RATE_HZ

_FRAME = SYNTH_RATE_HZ // FRAME_RATE_HZ
_ROOM_FRAMES = 25  # the room is read twice a second
_LONGEST_MARKS = 60  # and applied to at most half a minute at a time
DRUM_GAIN = 2.0  # a hit is as loud as a note at its start, but far shorter
_DRUM_PANS = dict(
    zip(DRUMS, (0.0, 0.05, 0.35, 0.1, 0.35, -0.35, -0.2, -0.3, 0.3, -0.45), strict=True)
)
_PART_PANS = {"melody": 0.1, "chords": -0.15, "bass": 0.0}

Sound = tuple[Note, np.ndarray, float]  # a note, its wave at a level of 1, and its pan


def play_tracks(
    orchestra: Orchestra, tracks: Iterable[Track], tuning: float, rooms: Tensor, stems: bool = False
) -> tuple[Tensor, dict[str, Tensor]]:
    """The mix, (2, samples) at `SYNTH_RATE_HZ`, and with `stems` each of `PARTS` alone.

    `rooms` is (3, frames): the fields of `Room` at each frame. It also sets the length.
    """
    shape = 2, rooms.shape[1] * _FRAME
    mix = np.zeros(shape, np.float32)
    parts = {part: np.zeros(shape, np.float32) for part in PARTS if stems}
    # An instrument's tracks are played together, while its voices are still cached.
    for track in sorted(tracks, key=lambda track: track.instrument):
        is_drums = track.part == "drums"
        sounds = _hits(orchestra, track) if is_drums else _notes(orchestra, track, tuning)
        buses = [mix, parts[track.part]] if stems else [mix]
        for note, wave, pan in sounds:
            for bus in buses:
                _add(bus, wave, round(note.start_s * SYNTH_RATE_HZ), note.level**2, pan)
    for bus in (mix, *parts.values()):
        if bus.any():
            _reverberate(bus, rooms)
    return torch.from_numpy(mix), {part: torch.from_numpy(bus) for part, bus in parts.items()}


def _reverberate(mix: np.ndarray, rooms: Tensor) -> None:
    """Tone and reverb, in place. Where those change, one room fades into the next."""
    marks = (rooms[:, ::_ROOM_FRAMES].T * 10).round()
    changes = marks.diff(dim=0).any(dim=1) | (torch.arange(1, len(marks)) % _LONGEST_MARKS == 0)
    edges = [0, *(changes.nonzero()[:, 0] + 1).tolist(), len(marks)]
    step = _ROOM_FRAMES * _FRAME
    rise, ringing = np.linspace(0, 1, step, dtype=np.float32), np.zeros((2, 0), np.float32)
    for first, end in pairwise(edges):
        start = max(0, first - 1) * step
        dry = mix[:, start : end * step].copy()
        if first > 0:
            dry[:, :step] *= rise
        if end < len(marks):
            dry[:, -step:] *= 1 - rise
        responses = _room(Room(*rooms[:, first * _ROOM_FRAMES].tolist()))
        wet = np.stack(side_by_side(oaconvolve, dry, responses))
        ringing, wet = sorted((ringing, wet), key=np.size)
        wet[:, : ringing.shape[1]] += ringing
        done = dry.shape[1] - step * (end < len(marks))  # the next room still needs the fade dry
        mix[:, start : start + done], ringing = wet[:, :done], wet[:, done:]


def _hits(orchestra: Orchestra, track: Track) -> Iterator[Sound]:
    for key, notes in _by_pitch(track.notes).items():
        drum = nearest_drum(key)
        wave = DRUM_GAIN * orchestra.hit(track.instrument, drum)
        yield from ((note, wave, _DRUM_PANS[drum]) for note in notes)


def _notes(orchestra: Orchestra, track: Track, tuning: float) -> Iterator[Sound]:
    release_s = INSTRUMENTS[track.instrument].release_s
    fading = np.linspace(0, 1, int(release_s * SYNTH_RATE_HZ), dtype=np.float32)
    release = (0.01**fading - 0.01) / 0.99

    def length(note: Note) -> int:
        return round((note.end_s - note.start_s) * SYNTH_RATE_HZ) + len(release)

    # With the longest first, a voice that several pitches share is seldom made twice.
    for pitch, notes in _by_pitch(sorted(track.notes, key=length, reverse=True)).items():
        steady = None
        # Chord notes fan out by pitch, as players on a stage do.
        spread = 0.5 * np.sin(2.1 * pitch) if track.part == "chords" else 0.0
        for note in notes:
            if note.curve:
                wave = orchestra.bent(
                    track.instrument, pitch, tuning, length(note), note.curve, SYNTH_RATE_HZ
                )
            else:
                if steady is None:
                    longest_s = length(note) / SYNTH_RATE_HZ
                    steady = orchestra.note(track.instrument, pitch, tuning, longest_s)
                wave = steady[: length(note)].copy()
            wave[-len(release) :] *= release
            yield note, wave, _PART_PANS[track.part] + spread


def _by_pitch(notes: Iterable[Note]) -> dict[int, list[Note]]:
    grouped = defaultdict(list)
    for note in notes:
        grouped[note.pitch].append(note)
    return grouped


def _add(mix: np.ndarray, wave: np.ndarray, start: int, gain: float, pan: float) -> None:
    for channel, side in zip(mix, (1 - pan, 1 + pan), strict=True):
        span = channel[start : start + len(wave)]
        span += wave[: len(span)] * np.float32(gain * side**0.5)


@lru_cache(maxsize=8)
def _room(room: Room) -> np.ndarray:
    """(2, samples): the impulse response of the tone control and the reverb."""
    time_s = np.arange(int(room.reverb_s * SYNTH_RATE_HZ)) / SYNTH_RATE_HZ
    noise = np.random.default_rng(0).standard_normal((2, len(time_s)))

    def high(signal: np.ndarray, hertz: float) -> np.ndarray:
        return lfilter(*butter(1, hertz, "highpass", fs=SYNTH_RATE_HZ), signal)

    # Air and walls take the treble first; the bass stays dry so that it stays clear.
    fall, treble = 10 ** (-3 * time_s / room.reverb_s), high(noise, 3000)
    tail = high((noise - treble) * fall + 0.5 * treble * fall**2.5, 150) * np.clip(
        time_s / 0.02 - 0.5, 0, 1
    )
    mid_power = np.square(np.abs(np.fft.rfft(tail, SYNTH_RATE_HZ)[:, 300:1500])).mean()
    response = tail * room.reverb_level / np.sqrt(mid_power)
    response[:, 0] += 1
    shelf = 10 ** (room.tone * (9 if room.tone > 0 else 16) / 20)
    return (response + (shelf - 1) * high(response, 1800 if shelf > 1 else 900)).astype(np.float32)


_DYNAMICS_BLOCK_S, _DYNAMICS_BLOCKS = 0.02, 25


def dynamics_gain(audio: Audio, like: Audio) -> Tensor:
    """(samples,): what makes `audio` swell and fade with `like`, over phrases rather than notes."""
    ours = _envelope(audio)
    theirs = _envelope(like)
    theirs = functional.pad(theirs[None], (0, len(ours) - len(theirs)), mode="replicate")[0]
    ratio = theirs / (ours + 1e-3 * ours.max() + 1e-12)
    typical = theirs.norm() / (ours.norm() + 1e-12)
    # A pause in `audio` must not be turned up into a roar of reverb.
    gain = (ratio / (typical + 1e-12)).clamp(max=3.0)
    gain = _stretched(gain, round(_DYNAMICS_BLOCK_S * audio.sample_rate))
    return gain[: audio.waveform.shape[1]]


def _stretched(values: Tensor, times: int) -> Tensor:
    """Linear `interpolate`, without the indices that it keeps: six times the size of the result."""
    neighbours = functional.pad(values[None], (1, 1), mode="replicate")[0].unfold(0, 3, 1)
    weights = functional.interpolate(torch.eye(3)[None], scale_factor=times, mode="linear")[0]
    return (neighbours @ weights[:, times : 2 * times]).flatten()


def _envelope(audio: Audio) -> Tensor:
    """Root mean square every `_DYNAMICS_BLOCK_S`, smoothed over about a second."""
    channels, samples = audio.waveform.shape
    power = torch.zeros(1, samples)
    for channel in audio.waveform:
        power.addcmul_(channel, channel, value=1 / channels)
    blocks = functional.adaptive_avg_pool1d(
        power, math.ceil(samples / audio.sample_rate / _DYNAMICS_BLOCK_S)
    )
    for _ in range(2):
        blocks = functional.avg_pool1d(
            blocks, _DYNAMICS_BLOCKS, 1, _DYNAMICS_BLOCKS // 2, count_include_pad=False
        )
    return blocks[0].sqrt()
