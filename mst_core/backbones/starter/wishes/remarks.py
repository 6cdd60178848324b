"""Telling the user what was not understood, or cannot be done."""

import re
from collections import defaultdict

from ....leadsheet import LeadSheet
from .spelling import Spelling
from .term import Tag
from .tokens import Token, fold, tokenise
from .vocabulary import KEEPS_KEY, KEEPS_METRE, KEEPS_TEMPO

_SHOWN = 60  # characters of the user's own words
_MOST = 4  # quotations in a note
_TEMPO_SLACK = 0.04
_MEANINGFUL = (
    *(Tag.INSTRUMENT, Tag.PART, Tag.DRUMS, Tag.ROLE, Tag.WAY, Tag.SOUND, Tag.ENSEMBLE, Tag.GENRE),
    *(Tag.MOOD, Tag.VOCALS, Tag.UNMET, Tag.LEVEL, Tag.LOUD),
)


def quoted(words: str, most: int = _SHOWN) -> str:
    words = " ".join(words.split())
    return f'"{words}"' if len(words) <= most else f'"{words[: most - 3]}..."'


def spelling_notes(spelling: Spelling, has_other_style: bool) -> list[str]:
    """`has_other_style` is whether a picture or a band says something where the words do not."""
    mended = ", ".join(f'{quoted(typed)} as "{meant}"' for typed, meant in spelling.mended.items())
    notes = [f"Read {mended}."] if mended else []
    tokens = [t for t in tokenise(spelling.text) if t.tag is Tag.LOUD or not t.term.is_ambiguous]
    is_guess = not (has_other_style or any(token.tag in _MEANINGFUL for token in tokens))
    if unknown := list(dict.fromkeys(spelling.unknown)):
        words = ", ".join(map(quoted, unknown[:_MOST])) + " and more" * (len(unknown) > _MOST)
        is_foreign = not all(fold(run).isascii() for run in unknown)
        advice = "write the style in English" if is_foreign else "name genres, instruments or moods"
        result = ", so the band is a guess" if is_guess else ""
        notes.append(
            f"{words} {'were' if unknown[1:] else 'was'} not understood{result}; {advice}."
        )
    elif is_guess and spelling.text.strip():
        notes.append(
            f"{quoted(spelling.text)} was not understood as a genre, an instrument or a mood, "
            "so the band is a guess."
        )
    return notes


def unmet_notes(text: str, tokens: list[Token]) -> list[str]:
    """One sentence for each reason."""
    wishes = defaultdict(list)
    for token in tokens:
        wishes[token.term.note].append(quoted(text[token.start : token.end]))
    return [f"Cannot be done: {', '.join(own[:_MOST])}, as {why}." for why, own in wishes.items()]


def is_already_so(token: Token, sheet: LeadSheet | None) -> bool:
    """Whether a tempo, key or metre is the song's own, as in a description of it."""
    if sheet is None:
        return False
    if token.term.note == KEEPS_TEMPO and (bpm := re.search(r"\d\d+(\.\d+)?", token.words)):
        return abs(float(bpm[0]) - (sheet.tempo_bpm or 0)) <= _TEMPO_SLACK * float(bpm[0])
    own = {KEEPS_KEY: sheet.key, KEEPS_METRE: sheet.time_signature}.get(token.term.note)
    asked = token.words.removeprefix("in ").removeprefix("the ").removeprefix("key of ")
    return bool(own) and asked.removesuffix(" time").replace("waltz", "3/4") == fold(own or "")
