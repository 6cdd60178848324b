"""Small pieces whose notes are known, as lead sheets and as other programs' MIDI files."""

import mido
import numpy as np

from mst_core.leadsheet import Beat, Chord, LeadSheet, Note, Section

# The first eight bars of the Ode to Joy: thirty notes, as (pitch, beats).
_OPENING = [(pitch, 1) for pitch in (76, 76, 77, 79, 79, 77, 76, 74, 72, 72, 74, 76)]
ODE = [*_OPENING, (76, 1.5), (74, 0.5), (74, 2), *_OPENING, (74, 1.5), (72, 0.5), (72, 2)]
TRIADS = {"C": (48, 52, 55), "G": (47, 50, 55)}
HARMONY = "CGCGCGCC"


def ode(beat_s=0.5, start_s=0.0):
    starts = np.cumsum([0] + [beats for _, beats in ODE[:-1]]).tolist()
    return [
        Note(start_s + at * beat_s, start_s + (at + 0.9 * beats) * beat_s, pitch, 100 / 127)
        for at, (pitch, beats) in zip(starts, ODE, strict=True)
    ]


def block_chords(beat_s=0.5, start_s=0.0):
    return [
        Note(start_s + 4 * bar * beat_s, start_s + (4 * bar + 3.8) * beat_s, pitch, 100 / 127)
        for bar, name in enumerate(HARMONY)
        for pitch in TRIADS[name]
    ]


def roots(beat_s=0.5, start_s=0.0):
    return [
        Note(start_s + at * beat_s, start_s + (at + 1.8) * beat_s, pitch, 90 / 127)
        for at in range(0, 32, 2)
        for pitch in [{"C": 36, "G": 31}[HARMONY[at // 4]]]
    ]


def beats(times_s, metre="4/4", first=1):
    length = {"2/4": 2, "3/4": 3, "4/4": 4, "6/8": 2, "5/4": 5, "7/8": 7, "12/8": 4}[metre]
    return tuple(Beat(float(t), (first - 1 + k) % length + 1, metre) for k, t in enumerate(times_s))


def full_sheet():
    """A sheet with something in every field, which starts 1.3 s into its recording."""
    beat_s, start_s, end_s = 0.6, 1.3, 21.0
    melody = ode(beat_s, start_s)
    melody[3] = melody[3]._replace(curve=tuple((0.8 * np.sin(np.arange(27) / 1.5)).tolist()))
    melody[7] = melody[7]._replace(curve=tuple(np.linspace(-5, 0, 27).tolist()))
    times_s = start_s + beat_s * np.arange(32)
    edges_s = [*times_s[::4].tolist(), end_s]
    symbols = ["C", "G/B", "Cmaj7", "G7", "C", "N.C.", "Am", "C"]
    return LeadSheet(
        end_s,
        melody=tuple(melody),
        bass=tuple(roots(beat_s, start_s)),
        accompaniment=tuple(block_chords(beat_s, start_s)),
        drums=tuple(Note(t, t + 0.1, (36, 38)[k % 2], 1.0) for k, t in enumerate(times_s[16:])),
        beats=beats(times_s),
        swing=0.62,
        key="C major",
        chords=tuple(map(Chord, edges_s, edges_s[1:], symbols)),
        sections=(
            Section(0.0, edges_s[4], "A", -4.5, True, False),
            Section(edges_s[4], end_s, "B", 0.0, True, True),
        ),
        tuning=-0.31,
        programs={"melody": 73, "chords": 24, "bass": 33},
        confidence={"key": 0.4, "melody": 0.9},
        doubtful=("key",),
    )


def track(notes, name=None, channel=0, program=0, extra=()):
    """A track at 120 bpm and 480 ticks, with `extra` messages as (seconds, message)."""
    events = [(0, mido.MetaMessage("track_name", name=name))] if name else []
    events += [(0, mido.Message("program_change", channel=channel, program=program)), *extra]
    for note in notes:
        on = mido.Message("note_on", channel=channel, note=note.pitch)
        events.append((note.start_s, on.copy(velocity=round(127 * note.level))))
        events.append((note.end_s, on.copy(velocity=0)))
    return from_ticks((round(960 * time_s), message) for time_s, message in events)


def from_ticks(events):
    made, now = mido.MidiTrack(), 0
    for tick, message in sorted(events, key=lambda event: event[0]):
        made.append(message.copy(time=tick - now))
        now = tick
    return made


def save(path, *tracks, **header):
    mido.MidiFile(tracks=list(tracks), **header).save(path)
    return path
