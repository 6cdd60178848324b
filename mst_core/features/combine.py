"""One answer for each descriptor from a caption and a recording.

The caption's answer stands, as its writer may know better. The recording fills in what the
caption leaves open, and raises or lowers the agreement on the rest.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..chords import PITCH_CLASSES
from .agreement import UNKNOWN, Answer
from .caption import Stated
from .vocabulary import FAMILIES

# They overlap, as listeners differ.
_PACE_BPM = {"slow": (40, 100), "moderate": (75, 135), "fast": (110, 220)}
_SAME_OCTAVES = 0.056
_BACKING = ("drums", "vocals", "percussion", "bass")  # never a recording's first instrument
_ABSENCE_WEIGHT = 0.5  # of one instrument heard and ruled out, against the rest of the list
_FAMILY = {name: family for family, names in FAMILIES.items() for name in names}
# What each count of beats would be heard as. A recording says nothing for or against the others.
_HEARD_AS = {
    **dict.fromkeys(("2", "4"), ("2/4", "4/4")),
    **dict.fromkeys(("3", "9"), ("3/4",)),
    **dict.fromkeys(("6", "12"), ("3/4", "4/4", "6/8")),
}


class _Outcome(NamedTuple):
    answer: Answer[Any]
    disputed: Any = None  # what the caption says, if the recording disagrees


def combine(
    stated: Stated, heard: Mapping[str, Answer[Any]]
) -> tuple[dict[str, Answer[Any]], list[str]]:
    """The answers by descriptor, and a sentence on each disagreement."""
    outcomes = {
        "tempo_bpm": _tempo(stated, heard["tempo_bpm"]),
        "key": _key(stated, heard["key"]),
        "time_signature": _metre(stated.time_signature, heard["time_signature"]),
        "instruments": _instruments(stated, heard["instruments"]),
        "style": _either(stated.style, heard["style"]),
        "mood": _either(stated.mood, heard["mood"]),
    }
    notes = [
        f"The caption says {_shown(said)}; the recording reads as {_shown(heard[name].value)}."
        for name, (_, said) in outcomes.items()
        if said
    ]
    return {name: outcome.answer for name, outcome in outcomes.items()}, notes


def is_same_tempo(first_bpm: float, second_bpm: float) -> bool:
    """Within 4%, allowing for octaves."""
    return abs(math.remainder(math.log2(first_bpm / second_bpm), 1)) < _SAME_OCTAVES


def _either(
    said: Answer[Any], heard: Answer[Any], is_same: Callable[[Any, Any], bool] = operator.eq
) -> _Outcome:
    if not (said.value and heard.value):
        return _Outcome(said if said.value else heard)
    if is_same(said.value, heard.value):  # two that agree are wrong only if both are
        agreement = 1 - (1 - said.agreement) * (1 - heard.agreement)
        return _Outcome(Answer(said.value, agreement, min(said.enough, heard.enough)))
    if said.is_doubtful and heard.agreement > said.agreement:
        return _Outcome(_lowered(heard, said.agreement), said.value)
    return _Outcome(_lowered(said, heard.agreement), said.value)


def _lowered(answer: Answer[Any], against: float) -> Answer[Any]:
    """Scaled by its share of the two agreements."""
    return replace(answer, agreement=answer.agreement**2 / (answer.agreement + against + 1e-9))


def _tempo(stated: Stated, heard: Answer[float]) -> _Outcome:
    """A pace in words settles the octave, which a recording often leaves open."""
    if stated.tempo_bpm.value or not (stated.pace.value and heard.value):
        return _either(stated.tempo_bpm, heard, is_same_tempo)
    low, high = _PACE_BPM[stated.pace.value]
    for bpm in (heard.value, heard.value / 2, heard.value * 2):
        if low <= bpm <= high:
            return _Outcome(replace(heard, value=round(bpm, 1)))
    return _Outcome(_lowered(heard, stated.pace.agreement), stated.pace.value)


def _key(stated: Stated, heard: Answer[str]) -> _Outcome:
    half = stated.half_key
    if stated.key.value or not (half.value and heard.value):
        return _either(stated.key, heard, lambda said, heard: _respelled(said) == heard)
    if _respelled(half.value) in heard.value.split():
        return _Outcome(heard)
    return _Outcome(_lowered(heard, half.agreement), half.value)


def _metre(said: Answer[str], heard: Answer[str]) -> _Outcome:
    alike = _HEARD_AS.get(said.value and said.value.partition("/")[0], ())
    if said.value and not alike:
        return _Outcome(said)
    return _either(said, heard, lambda _, heard: heard in alike)


def _instruments(stated: Stated, heard: Answer[tuple[str, ...]]) -> _Outcome:
    """A recording adds drums and vocals, but other instruments only if the caption has none."""
    if not heard.value:
        return _Outcome(stated.instruments)
    named = stated.instruments.value or ()
    # "No guitar" rules out an acoustic guitar too.
    kept = [name for name in heard.value if not any(word in name for word in stated.absent)]
    if _families(named):
        answer, disputed = _either(
            stated.instruments, heard, lambda *both: bool(set.intersection(*map(_families, both)))
        )
        names = [*answer.value, *(name for name in kept if name in _BACKING)]
    else:
        answer, disputed, names = heard, None, [*kept, *named]
    if len(kept) < len(heard.value):
        answer = _lowered(answer, _ABSENCE_WEIGHT * answer.agreement)
        disputed = (*named, *(f"no {name}" for name in stated.absent))
    answer = replace(answer, value=tuple(dict.fromkeys(names)))
    return _Outcome(answer if names else UNKNOWN, disputed)


def _families(names: Sequence[str]) -> set[str]:
    return {_FAMILY[name] for name in names if name not in _BACKING}


def _respelled(key: str) -> str:
    """A key, tonic or mode as a recording's reading would spell it."""
    tonic, *mode = key.split()
    if tonic[0].isupper():
        step = PITCH_CLASSES.index(tonic[0]) + {"": 0, "#": 1, "b": -1}[tonic[1:]]
        tonic = PITCH_CLASSES[step % 12]
    return " ".join([tonic, *mode])


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g} bpm"
    return ", ".join(value) if isinstance(value, tuple) else value
