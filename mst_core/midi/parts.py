"""Which of a MIDI file's notes are the tune, the bass and the accompaniment."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..leadsheet import PARTS, Note, Track
from .events import MidiVoice
from .lines import TOGETHER_S, bass_line, top_line, tune_line

_NAMES = {
    "double": r"\bdouble\b",
    "melody": r"^\W*\d*\W*(main |lead )?(melod(y|ie|ia)|tune)\W*\d*$",
    "bass": r"\b(contra|double ?)?bass\b(?! (drum|clarinet|trombone))",
    "chords": r"^\W*\d*\W*(chords?|accompaniment)\W*\d*$",
}
_TUNE_HINT = r"melod|vocal|voice|\bvox\b|\blead\b|sopran|\bsolo\b|right|\brh\b"
_BACKING_HINT = r"back|harmon[yi]|choir|\bpad\b|rhythm|\barp|\bcomp|left|\blh\b|echo"
_BASS_PROGRAMS = range(32, 40)
_FIRST_EFFECT = 115  # General MIDI's woodblock; from here on, programs have no pitch
_ONE_LINE = 0.85  # the share of its notes that begin alone, in a voice that plays one line


def assign_parts(voices: Sequence[MidiVoice], syllables_s: np.ndarray) -> list[Track]:
    """Every note of `voices`, in tracks that each play one part.

    Names come first. Without one, the tune is taken from the voice that is most like a tune, and
    the bass from a bass instrument or else from the lowest notes.
    """
    roles = [_named_part(voice) for voice in voices]
    free = [index for index, role in enumerate(roles) if role is None]
    if "bass" not in roles and len(free) + ("melody" in roles) > 1:
        for index in [index for index in free if _is_bass(voices[index])]:
            roles[index] = "bass"
            free.remove(index)
    if "melody" not in roles and not free and not any(voice.code for voice in voices):
        free = [index for index, role in enumerate(roles) if role == "bass" and len(voices) == 1]

    parts = [np.full(len(v.notes), role or "chords") for v, role in zip(voices, roles, strict=True)]
    if "melody" not in roles and free:
        lead = max(free, key=lambda index: _tune_score(voices[index], voices, syllables_s))
        voice = voices[lead]
        is_line = _share_alone(voice) >= _ONE_LINE and _share_clear(voice) >= _ONE_LINE
        line = top_line(voice.notes) if is_line else tune_line(voice, syllables_s)
        parts[lead][line] = "melody"
    if "bass" not in roles:
        places = [(i, k) for i in free for k in np.flatnonzero(parts[i] == "chords")]
        places.sort(key=lambda place: voices[place[0]].notes[place[1]])
        for chosen in bass_line([voices[index].notes[k] for index, k in places]):
            parts[places[chosen][0]][places[chosen][1]] = "bass"

    tracks = []
    for voice, own in zip(voices, parts, strict=True):
        notes: dict[str, list[Note]] = defaultdict(list)
        for note, part in zip(voice.notes, own.tolist(), strict=True):
            notes[part].append(note)
        for part, played in notes.items():
            if part == "double":
                doubled = next((name for name in PARTS if name in voice.name), "melody")
                tracks.append(Track(doubled, "", voice.program, tuple(played), is_double=True))
            elif part in PARTS:
                tracks.append(Track(part, "", voice.program, tuple(played)))
    return tracks


def _named_part(voice: MidiVoice) -> str | None:
    """The part that a voice's name, or the mark on its channel, gives it; "none" for effects."""
    if voice.is_drums:
        return "drums"
    name = voice.name.replace("_", " ").replace("double bass", "bass")
    part = next((part for part, pattern in _NAMES.items() if re.search(pattern, name)), voice.code)
    return part or ("none" if voice.program >= _FIRST_EFFECT else None)


def _is_bass(voice: MidiVoice) -> bool:
    middle = np.median([note.pitch for note in voice.notes])
    if voice.program in _BASS_PROGRAMS:
        return bool(middle < 60)
    return bool(middle < 48 and _share_alone(voice) >= _ONE_LINE <= _share_clear(voice))


def _tune_score(voice: MidiVoice, voices: Sequence[MidiVoice], syllables_s: np.ndarray) -> float:
    """Higher for one line that moves by steps or repeats, in a singer's range, through much of the piece."""
    line = [voice.notes[index] for index in top_line(voice.notes)]
    starts_s, ends_s, pitches, levels = np.array([note[:4] for note in line]).T
    steps = np.abs(np.diff(pitches)) if len(line) > 1 else np.zeros(1)
    length_s = max(other.notes[-1].end_s for other in voices)
    presence = len(np.unique(np.concatenate([starts_s, ends_s]) // 2)) / (length_s // 2 + 1)
    rate_hz = 1 / max(0.05, float(np.median(np.diff(starts_s)))) if len(line) > 1 else 0.1
    middle = float(np.median(pitches))
    score = (
        2.0 * _share_alone(voice)
        + 1.0 * _share_clear(voice)
        + 2.0 * np.mean((steps > 0) & (steps <= 2))
        + 3.0 * min(0.2, np.mean(steps == 0))
        - 2.0 * np.mean(steps > 7)
        - 0.05 * max(0, np.ptp(np.quantile(pitches, (0.05, 0.95))) - 15)
        + 2.0 * np.log(min(presence, 0.7))
        + 1.5 * np.log(min(len(set(pitches)), 6))
        - 1.0 * max(0, abs(np.log2(rate_hz / 2.5)) - 1)
        + 0.1 * min(middle, 72)
        - 0.1 * max(0, middle - 84)
        + 2.0 * levels.mean()
        + 2.0 * bool(re.search(_TUNE_HINT, voice.name))
        - 2.0 * bool(re.search(_BACKING_HINT, voice.name))
    )
    if len(syllables_s) >= 8:
        after = np.searchsorted(starts_s, syllables_s - 2 * TOGETHER_S).clip(max=len(line) - 1)
        sung = np.sum(np.abs(starts_s[after] - syllables_s) < 2 * TOGETHER_S)
        score += 10 * 2 * sung / (len(line) + len(syllables_s))
    return float(score)


def _share_alone(voice: MidiVoice) -> float:
    """The share of a voice's attacks that are of one note."""
    new = np.diff([-1.0, *(note.start_s for note in voice.notes), np.inf]) > TOGETHER_S
    return float(np.sum(new[:-1] & new[1:]) / np.sum(new[:-1]))


def _share_clear(voice: MidiVoice) -> float:
    """The share of a voice's notes that start once all earlier keys are up, or nearly."""
    held_s = np.maximum.accumulate([0.0, *voice.released_s[:-1]])
    return float(np.mean(held_s < np.array([note.start_s for note in voice.notes]) + 0.1))
