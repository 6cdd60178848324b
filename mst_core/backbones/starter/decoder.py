"""From a sheet of music to sound. It never sees a style's words, only the sheet."""

from collections import defaultdict
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from scipy.signal import butter, lfilter, oaconvolve
from torch import Tensor

from ...audio.cores import side_by_side
from ...features.rolls import LOW_PITCH
from ...features.spectrum import FRAME_RATE_HZ
from .latent import Sheet
from .orchestra import Orchestra
from .palette import DRUMS, INSTRUMENTS
from .performance import Player, Room, read_performance
from .voices import SYNTH_RATE_HZ

_FRAME = SYNTH_RATE_HZ // FRAME_RATE_HZ
_ROOM_FRAMES = 25  # the room is read twice a second
_LONGEST_MARKS = 60  # and applied to at most half a minute at a time
_DRUM_PANS = (0.0, 0.05, 0.35, 0.1, 0.35, -0.35, -0.2, -0.3, 0.3, -0.45)
_PART_PANS = {"lead": 0.1, "chords": -0.15, "bass": 0.0}


def decode(orchestra: Orchestra, sheet: Sheet, tuning: float, timing: Tensor) -> Tensor:
    """Play an unbatched sheet on the CPU: (2, samples) at `SYNTH_RATE_HZ`.

    `timing`, (frames,), is how far from each frame, in frames, a note there really begins.
    """
    performance = read_performance(sheet)
    frames = len(timing)
    starts = ((torch.arange(frames) + timing.double()) * _FRAME).round().clamp(min=0).long()
    mix = np.zeros((2, frames * _FRAME), np.float32)
    for player in performance.players:
        _play_notes(mix, orchestra, player, tuning, starts)
    for kit, share in performance.kits.items():
        for drum, pan, gains in zip(DRUMS, _DRUM_PANS, share * performance.hits, strict=True):
            if (at := gains > 0).any():
                wave = orchestra.hit(kit, drum)
                for start, gain in zip(starts[at].tolist(), gains[at].tolist(), strict=True):
                    _add(mix, wave, start, gain, pan)
    _reverberate(mix, performance.rooms)
    return torch.from_numpy(mix)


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


def _play_notes(
    mix: np.ndarray, orchestra: Orchestra, player: Player, tuning: float, starts: Tensor
) -> None:
    release_s = INSTRUMENTS[player.instrument].release_s
    fading = np.linspace(0, 1, int(release_s * SYNTH_RATE_HZ), dtype=np.float32)
    release = (0.01**fading - 0.01) / 0.99
    rows = defaultdict(list)
    fields = player.notes.row, player.notes.frames, starts[player.notes.start], player.gains
    for row, *note in zip(*(field.tolist() for field in fields), strict=True):
        rows[row].append(note)
    # With the longest first, a voice that several pitches share is seldom made twice.
    for row, notes in sorted(rows.items(), key=lambda entry: max(entry[1]), reverse=True):
        pitch, longest_s = row + LOW_PITCH, max(notes)[0] / FRAME_RATE_HZ + release_s
        wave = orchestra.note(player.instrument, pitch, tuning, longest_s)
        # Chord notes fan out by pitch, as players on a stage do.
        spread = 0.5 * np.sin(2.1 * pitch) if player.part == "chords" else 0.0
        for frames, start, gain in notes:
            sound = wave[: frames * _FRAME + len(release)].copy()
            sound[-len(release) :] *= release
            _add(mix, sound, start, gain, _PART_PANS[player.part] + spread)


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
