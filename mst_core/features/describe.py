"""Music in words and figures, from a recording, a caption or both, with doubt marked."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..audio.limits import require_audio
from ..corrections import Corrections
from ..errors import MSTError, listed
from ..leadsheet import Chord, LeadSheet, Section
from ..types import Audio
from .agreement import UNKNOWN, Answer
from .caption import ENOUGH, Stated, read_caption
from .clap import embed_excerpts
from .combine import combine
from .hearing import hear
from .hearing.sheet import ENOUGH as HEARD_ENOUGH
from .tags import read_tags

DESCRIPTORS = ("tempo_bpm", "key", "time_signature", "instruments", "style", "mood")
_MOODS = {"major": ("calm", "cheerful"), "minor": ("melancholic", "tense")}  # low and high energy
_MOOD_ENOUGH = 0.6
_MOST_EXCERPTS = 8
_MIN_S = 1.0
_SHOWN_CHORDS, _SHOWN_SECTIONS = 16, 12
_SILENT = 1e-4  # a peak of -80 dB, which is above the dither of 16 bits
_SILENCE, _TOO_SHORT = "silence", "a sound too short to describe"
_NOT_MUSIC = "a sound that does not seem to be music"
_UNSAID = "a caption that says nothing of the music"
_PACES = {"slow": 85, "moderate": 120, "fast": math.inf}  # each is under this many bpm


@dataclass(frozen=True)
class Description:
    """A field is None or empty where neither the recording nor the caption tells."""

    tempo_bpm: float | None = None
    key: str | None = None
    time_signature: str | None = None
    instruments: tuple[str, ...] = ()  # the clearest first; "vocals" if there seems to be singing
    style: str | None = None
    mood: str | None = None
    prompt: str = _SILENCE
    duration_s: float = 0.0
    # For each of `DESCRIPTORS`, from 0 to 1.
    agreement: dict[str, float] = field(default_factory=lambda: dict.fromkeys(DESCRIPTORS, 0.0))
    doubtful: tuple[str, ...] = DESCRIPTORS  # those not to be trusted, or not known
    pace: str | None = None  # slow, moderate or fast; a caption may give it without a tempo
    mood_words: tuple[str, ...] = ()  # the caption's own
    absent: tuple[str, ...] = ()  # instruments that are not heard, or that the caption rules out
    notes: tuple[str, ...] = ()  # sentences, such as where caption and recording disagree
    beats_s: tuple[float, ...] = field(default=(), repr=False)
    downbeats_s: tuple[float, ...] = field(default=(), repr=False)
    chords: tuple[Chord, ...] = field(default=(), repr=False)
    sections: tuple[Section, ...] = field(default=(), repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON: each chord and section is an object with its fields by name."""
        spans = {
            name: [span._asdict() for span in vars(self)[name]] for name in ("chords", "sections")
        }
        return asdict(self) | spans

    @property
    def style_prompt(self) -> str:
        """Words that ask for this sound in another song. Empty if it is not music."""
        if self.prompt in (_SILENCE, _TOO_SHORT, _NOT_MUSIC, _UNSAID):
            return ""
        # A wrong genre brings a whole wrong band, so a doubtful one is left to the instruments.
        knows_genre = "style" not in self.doubtful or "instruments" in self.doubtful
        words = _sentence(
            None if "mood" in self.doubtful else self.mood,
            self.style if knows_genre else None,
            [name for name in self.instruments if name != "vocals"],
        )
        return ", ".join([words, *(f"no {name}" for name in self.absent)])

    def __str__(self) -> str:
        """The first line is the prompt."""
        lines = [self.prompt, *[f"length: {self.duration_s:.1f} s"] * (self.duration_s > 0)]
        shown = {
            "tempo_bpm": f"{self.tempo_bpm:g} bpm" if self.tempo_bpm else self.pace,
            "instruments": ", ".join(self.instruments),
        }
        for name in DESCRIPTORS:
            label = name.removesuffix("_bpm").replace("_", " ")
            if value := shown.get(name, getattr(self, name)):
                # A pace may be sure where the figure is unknown.
                is_sure_pace = value == self.pace and self.agreement[name] >= ENOUGH
                doubt = "doubtful, " * (name in self.doubtful and not is_sure_pace)
                lines.append(f"{label}: {value} ({doubt}agreement {self.agreement[name]:.2f})")
            else:
                lines.append(f"{label}: unknown")
        if self.chords:
            symbols = _some([chord.symbol for chord in self.chords], _SHOWN_CHORDS, " ")
            doubt = "doubtful, " * ("chords" in self.doubtful)
            lines.append(f"chords: {symbols} ({doubt}agreement {self.agreement['chords']:.2f})")
        if len(self.sections) > 1:
            starts = [
                f"{s.label} {s.start_s // 60:.0f}:{int(s.start_s % 60):02}" for s in self.sections
            ]
            lines.append(f"sections: {_some(starts, _SHOWN_SECTIONS, ', ')}")
        if "vocals" in self.instruments and self.duration_s and self.prompt != _NOT_MUSIC:
            lines.append("There seems to be singing. Its words are not read.")
        return "\n".join([*lines, *self.notes])


def describe_audio(audio: Audio, corrections: Corrections | None = None) -> Description:
    """The lead sheet gives tempo, key and metre; CLAP hears the instruments, style and energy."""
    return describe_music(audio, corrections=corrections)


def describe_music(
    audio: Audio | None = None, caption: str = "", corrections: Corrections | None = None
) -> Description:
    """Describe music from a recording, an English caption or both. A caption alone needs no model."""
    if audio is None and not caption.strip():
        raise MSTError("There is nothing to describe; give a recording, a caption or both.")
    stated = read_caption(caption)
    unheard = dict.fromkeys(DESCRIPTORS, UNKNOWN)
    heard, fault, sheet = (unheard, "", None) if audio is None else _hear(audio, corrections)
    answers, notes = combine(stated, unheard if fault else heard)
    absent = stated.absent
    if heard["instruments"].value and not fault:
        absent += ("drums",) * ("drums" not in (*absent, *(answers["instruments"].value or ())))
    prompt = _prompt(answers, stated, is_heard=audio is not None and not fault)
    if caption.strip() and not stated.says_anything:
        notes.append("The caption names none of the six in English words that are known here.")
    if stated.half_key.value and not answers["key"].value:
        notes.append(f"The caption gives only half of a key: {stated.half_key.value}.")
    if fault and stated.says_anything:
        notes.append(f"The recording holds {fault}, so only the caption is read.")
    elif fault:
        answers, prompt = heard, fault
    agreement = {name: round(answer.agreement, 2) for name, answer in answers.items()}
    if not (bpm := answers["tempo_bpm"].value):
        agreement["tempo_bpm"] = round(stated.pace.agreement, 2)
    values: dict[str, Any] = {name: each.value for name, each in answers.items() if each.value}
    doubtful = tuple(name for name, answer in answers.items() if answer.is_doubtful)
    if sheet and not fault:
        values |= {"beats_s": tuple(sheet.beats_s), "downbeats_s": tuple(sheet.downbeats_s)}
        values |= {"chords": sheet.chords, "sections": sheet.sections}
        agreement["chords"] = sheet.confidence["chords"]
        doubtful += ("chords",) * ("chords" in sheet.doubtful)
    return Description(
        **values,
        prompt=prompt,
        duration_s=0.0 if audio is None else round(audio.duration_s, 3),
        agreement=agreement,
        doubtful=doubtful,
        pace=stated.pace.value or (bpm and next(n for n, top in _PACES.items() if bpm < top)),
        mood_words=stated.mood_words,
        absent=absent,
        notes=tuple(notes),
    )


def style_words(audio: Audio) -> str:
    """A recording as a style prompt. Tempo and key are left to the song being restyled."""
    description = describe_audio(audio)
    if not description.style_prompt:
        raise MSTError(
            f"The style recording holds {description.prompt}; "
            "choose a few seconds of music, or give the style in words."
        )
    return description.style_prompt


def _hear(
    audio: Audio, corrections: Corrections | None
) -> tuple[dict[str, Answer[Any]], str, LeadSheet | None]:
    """The answers by descriptor, what the recording holds if that is not music, and its sheet."""
    require_audio(audio, "The audio")
    if max(audio.waveform.max(), -audio.waveform.min()) < _SILENT:
        return dict.fromkeys(DESCRIPTORS, UNKNOWN), _SILENCE, None
    if audio.duration_s < _MIN_S:
        return dict.fromkeys(DESCRIPTORS, UNKNOWN), _TOO_SHORT, None
    sheet = hear(audio, corrections)
    tempo, key, metre = (
        Answer(value, sheet.confidence[name], HEARD_ENOUGH[name]) if value else UNKNOWN
        for name, value in zip(
            DESCRIPTORS, (sheet.tempo_bpm, sheet.key, sheet.time_signature), strict=False
        )
    )
    instruments, style, is_energetic, is_music = read_tags(embed_excerpts(audio, _MOST_EXCERPTS))
    mood = UNKNOWN
    if sheet.key:
        name = _MOODS[sheet.key.split()[1]][is_energetic.value]
        mood = Answer(name, sheet.confidence["mode"] * is_energetic.agreement, _MOOD_ENOUGH)
    elif sheet.drums and sheet.beats:  # CLAP would name the nearest instrument that has a pitch
        instruments, is_music = Answer(("drums",), 1.0, instruments.enough), True
    answers: list[Answer[Any]] = [tempo, key, metre, instruments, style, mood]
    if not is_music:
        answers = [Answer(answer.value, 0.0, answer.enough) for answer in answers]
    return dict(zip(DESCRIPTORS, answers, strict=True)), "" if is_music else _NOT_MUSIC, sheet


def _some(items: Sequence[str], most: int, between: str) -> str:
    return between.join([*items[:most], *["..."] * (len(items) > most)])


def _prompt(answers: dict[str, Answer[Any]], stated: Stated, is_heard: bool) -> str:
    if not (is_heard or stated.says_anything):
        return _UNSAID
    tempo, key, metre, instruments, style, mood = (answers[name] for name in DESCRIPTORS)
    words = [
        _sentence(mood.value, style.value, instruments.value or ()),
        *(f"no {name}" for name in stated.absent),
        key.trusted and f"in {key.value}",
        stated.time_signature.value and metre.trusted and f"{metre.value} time",
        f"{tempo.value:.0f} bpm" if tempo.trusted else stated.pace.trusted,
    ]
    return ", ".join(part for part in words if part)


def _sentence(mood: str | None, genre: str | None, instruments: Sequence[str]) -> str:
    played = listed(instruments)
    return " ".join(filter(None, (mood, genre, "music", played and f"with {played}")))
