"""Small songs whose notes, beats and chords are known, on a synthesiser that no network learnt."""

from typing import NamedTuple

import numpy as np
import scipy.signal
import torch

from mst_core import Audio

RATE = 22_050
# Beethoven's Ode to Joy: (pitch, beats), and the chord of each bar.
ODE = [(pitch, 1) for pitch in (76, 76, 77, 79, 79, 77, 76, 74, 72, 72, 74, 76)]
ODE = [*ODE, (76, 1.5), (74, 0.5), (74, 2), *ODE, (74, 1.5), (72, 0.5), (72, 2)]
ODE_CHORDS = ("C", "G", "C", "G", "C", "G", "C", "C")
TRIADS = {"C": (48, 52, 55), "G": (43, 47, 50), "F": (41, 45, 48), "Am": (45, 48, 52)}


class Song(NamedTuple):
    audio: Audio
    beats_s: np.ndarray
    downbeats_s: np.ndarray
    melody: list  # (start_s, pitch)


class Tape:
    """Sounds are added at times in beats, which `beats_s` turns into seconds."""

    def __init__(self, beats_s, tuning=0.0):
        self.beats_s, self.tuning = np.asarray(beats_s, float), tuning
        self.wave, self.melody = np.zeros(round((self.beats_s[-1] + 0.6) * RATE)), []
        self._noise = np.random.default_rng(0)

    def seconds(self, beat):
        return float(np.interp(beat, range(len(self.beats_s)), self.beats_s))

    def add(self, beat, sound):
        span = self.wave[round(self.seconds(beat) * RATE) :][: len(sound)]
        span += sound[: len(span)]

    def note(self, pitch, beat, beats, gain=1.0, decay=2.5, vibrato=0.0, rolloff=1.4):
        """Struck if it has a `decay`, and otherwise blown or hummed."""
        length_s = self.seconds(beat + beats) - self.seconds(beat) - 0.03
        time = np.arange(round(length_s * RATE)) / RATE
        hertz = 440 * 2 ** ((pitch + self.tuning + vibrato * np.sin(35 * time) - 69) / 12)
        phase = 2 * np.pi * np.cumsum(hertz) / RATE
        partials = [n for n in range(1, 9) if n * hertz[0] < 10_000]
        tone = sum(
            np.sin(n * phase) * np.exp(-decay * n**0.5 * time) / n**rolloff for n in partials
        )
        edges = np.minimum(time / (0.004 if decay else 0.03), (length_s - time) / 0.03)
        self.add(beat, gain * tone * edges.clip(0, 1))

    def tune(self, notes, beat=0, **manner):
        for pitch, beats in notes:
            self.note(pitch, beat, beats, **manner)
            self.melody.append((self.seconds(beat), pitch))
            beat += beats

    def drum(self, name, beat):
        time = np.arange(RATE // 4) / RATE
        hiss = self._noise.standard_normal(len(time) + 2)
        sounds = {
            "kick": 2
            * np.sin(2 * np.pi * (50 * time - 2.5 * np.exp(-45 * time)))
            * np.exp(-22 * time),
            "snare": (0.6 * hiss[2:] + np.sin(2 * np.pi * 190 * time)) * np.exp(-28 * time),
            "hat": 0.12 * np.diff(hiss, 2) * np.exp(-70 * time),
        }
        self.add(beat, sounds[name] + 0.2 * hiss[2:] * np.exp(-400 * time))

    def rock_beat(self, bars):
        for beat in (4 * bar + count for bar in bars for count in range(4)):
            self.drum("snare" if beat % 2 else "kick", beat)
            self.drum("hat", beat)
            self.drum("hat", beat + 0.5)

    def chord(self, symbol, beats, length, gain=0.35):
        for beat in beats:
            for pitch in TRIADS[symbol]:
                self.note(pitch + 12, beat, length, gain)

    def song(self, bar=4, reverb_s=0.0, pickup=0):
        wave = self.wave
        if reverb_s:
            time = np.arange(round(reverb_s * RATE)) / RATE
            room = self._noise.standard_normal(len(time)) * 10 ** (-3 * time / reverb_s)
            wave = (
                wave
                + 0.7 * scipy.signal.fftconvolve(wave, room / np.linalg.norm(room))[: len(wave)]
            )
        audio = Audio(torch.tensor(0.7 * wave[None] / abs(wave).max(), dtype=torch.float32), RATE)
        return Song(audio, self.beats_s[:-1], self.beats_s[pickup:-1:bar], self.melody)


def steady(bpm, beats, start_s=0.25):
    return start_s + np.arange(beats + 1) * 60 / bpm


def ode(beats_s=None, drum_bars=(), is_sung=False, repeats=1):
    """Eight bars over a bass and chords, all on one keyboard unless it `is_sung`."""
    tape = Tape(steady(110, 32 * repeats) if beats_s is None else beats_s)
    tape.tune(ODE * repeats, **({"decay": 0, "vibrato": 0.3, "gain": 0.6} if is_sung else {}))
    for bar, symbol in enumerate(ODE_CHORDS * repeats):
        tape.chord(symbol, (4 * bar, 4 * bar + 2), 2)
        tape.note(TRIADS[symbol][0] - 12, 4 * bar, 4, 0.7, decay=1)
    tape.rock_beat(drum_bars)
    return tape.song()


def waltz(bpm=132):
    """It starts with a pickup of one beat."""
    tape = Tape(steady(bpm, 25))
    tape.tune([(67, 1)])
    for bar, symbol in enumerate(("C", "C", "F", "C", "Am", "F", "G", "C")):
        root, third, fifth = TRIADS[symbol]
        tape.note(root - 12, 3 * bar + 1, 1, 0.9)
        tape.chord(symbol, (3 * bar + 2, 3 * bar + 3), 0.7)
        tape.tune([(fifth + 24, 2), (third + 24, 1)], 3 * bar + 1)
    return tape.song(3, pickup=1)


def offbeat_chords(bpm=80):
    """A chord a bar, played only between the beats, over a bass on one and three."""
    tape = Tape(steady(bpm, 32))
    for bar, symbol in enumerate(("C", "Am", "F", "G") * 2):
        tape.chord(symbol, 4 * bar + 0.5 + np.arange(4), 0.3, gain=0.6)
        for beat in (0, 2):
            tape.note(TRIADS[symbol][0] - 12, 4 * bar + beat, 1.5, 0.8)
    return tape.song()


def shuffle(bpm=120):
    """A boogie whose second eighths come two thirds of the way through each beat."""
    tape = Tape(steady(bpm, 32))
    for bar, root in enumerate((36, 36, 41, 41, 36, 36, 43, 36)):
        for count, step in enumerate((0, 4, 7, 9)):
            beat = 4 * bar + count
            tape.note(root + step, beat, 1, 0.8)
            tape.drum("snare" if count % 2 else "kick", beat)
            for late in (0, 2 / 3):
                tape.drum("hat", beat + late)
                for interval in (24, 28, 31):
                    tape.note(root + interval, beat + late, 0.33, 0.3)
    return tape.song()


def drums_alone(bpm=95):
    tape = Tape(steady(bpm, 24))
    tape.rock_beat(range(6))
    for bar in range(6):
        tape.drum("kick", 4 * bar + 2.5)
    return tape.song()


def line(pitches, bpm=100, tuning=0.0, reverb_s=0.0, **manner):
    """One note a beat, and nothing else."""
    tape = Tape(steady(bpm, len(pitches)), tuning)
    tape.tune([(pitch, 1) for pitch in pitches], **manner)
    return tape.song(reverb_s=reverb_s)


def hiss(duration_s, seed=0):
    """Pink noise with a root mean square of 1."""
    white = np.fft.rfft(np.random.default_rng(seed).standard_normal(round(duration_s * RATE)))
    pink = np.fft.irfft(white / np.sqrt(np.arange(len(white)) + 20 * duration_s))
    return torch.tensor(pink[None] / pink.std(), dtype=torch.float32)


def applause(duration_s):
    rng = np.random.default_rng(1)
    claps = (rng.random(round(duration_s * RATE)) < 80 / RATE) * rng.random(
        round(duration_s * RATE)
    )
    bursts = scipy.signal.lfilter([1], [1, -0.99], claps) * rng.standard_normal(len(claps))
    wave = scipy.signal.lfilter(*scipy.signal.butter(2, (500, 4000), "bandpass", fs=RATE), bursts)
    return torch.tensor(wave[None] / wave.std(), dtype=torch.float32)


def share_near(times_s, marks_s, within_s=0.07):
    """The share of `times_s` that have one of `marks_s` within reach."""
    times_s, marks_s = np.asarray(times_s), np.asarray(marks_s)
    return (abs(times_s[:, None] - marks_s[None]) < within_s).any(axis=1).mean()
