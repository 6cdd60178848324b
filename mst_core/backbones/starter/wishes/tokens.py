"""Cutting what was typed into terms, each with its place in the text."""

import re
import unicodedata
from dataclasses import dataclass, field

from .term import Tag, Term
from .vocabulary import KEEPS_FORM, KEEPS_KEY, KEEPS_METRE, KEEPS_TEMPO, TERMS

MINUS = r"\-\u2010-\u2014\u2212"  # for a character class: hyphens, dashes and the minus sign
_APOSTROPHES = "'`\N{RIGHT SINGLE QUOTATION MARK}\N{ACUTE ACCENT}"
WORD = re.compile(rf"[^\W_]+(?:[{_APOSTROPHES}][^\W_]+)*")
_NOTE = "[a-g](?:[#b\N{MUSIC SHARP SIGN}\N{MUSIC FLAT SIGN}]|[ -]sharp|[ -]flat)?"
_INTERVAL = r"(?:a|one|two|three|\d\d?) (?:(?:semi)?tone|(?:half )?step|third|fourth|fifth)s?\b"
_END = r"(?=\s*(?:[,.;!)\n]|$))"
# What a pattern finds, and a list of words cannot. Each is tried before the words.
_PATTERNS = {
    rf"(?:by\s+)?[+{MINUS}]?\d+(?:[.,]\d+)?\s*(?:db|decibels?)\b": Term(Tag.AMOUNT),
    r"\d+(?:\.\d+)?\s*(?:bpm|beats (?:per|a) minute)\b|(?:bpm|tempo)(?: of| to|:)?\s*\d+|"
    r"\d(?:\.\d+)?x speed": Term(Tag.UNMET, note=KEEPS_TEMPO),
    rf"(?:in|to|(?:in the )?key of)\s+{_NOTE}(?:\s*(?:major|minor|maj|min)\b(?: key)?|m?{_END})|"
    rf"{_NOTE}[ -](?:major|minor)\b(?:{_END}|(?<!a m...r))": Term(Tag.UNMET, note=KEEPS_KEY),
    rf"(?:up|down) {_INTERVAL}|{_INTERVAL} (?:up|down|higher|lower)": Term(
        Tag.UNMET, note=KEEPS_KEY
    ),
    r"(?:in )?\d\d?/(?:2|4|8|16)\b(?: time)?": Term(Tag.UNMET, note=KEEPS_METRE),
    r"\d+[ -]?(?:seconds?|secs?|minutes?|mins?|hours?)\b(?: long)?": Term(
        Tag.UNMET, note=KEEPS_FORM
    ),
    r"(?<=\w)-(?:free|less)\b": Term(Tag.OFF),
    rf"(?<=[ ,])[{MINUS}](?=[^\W\d])": Term(Tag.NO),  # as in "jazz -drums"
    rf"[{MINUS}]?>|\u2192|(?<= )[{MINUS}](?= )": Term(Tag.ON),
    r"[,()\[\]|\N{EM DASH}]": Term(Tag.COMMA),
    r"[.;!?\n]": Term(Tag.STOP),
}
_PIECE = re.compile(
    "|".join([*(f"({pattern})" for pattern in _PATTERNS), WORD.pattern, "[&+/:=]"]), re.IGNORECASE
)
_FOUND_BY = tuple(_PATTERNS.values())


@dataclass(eq=False)
class Token:
    """A term in a text. The grammar fills in what the words around a noun say of it."""

    term: Term
    words: str  # folded, so that they can be compared
    start: int
    end: int
    modifiers: list["Token"] = field(default_factory=list)  # the article and adjectives before it
    is_negated: bool = False
    level: "Token | None" = None  # the word that makes it louder or quieter
    leans_to: str = ""  # the part that an instrument should play, if that is free
    replaces: Term | None = None
    is_part_first: bool = False  # "melody on flute", and not "flute melody"
    is_linked: bool = False  # "flute plays the melody", and not "flute melody"

    @property
    def tag(self) -> Tag:
        return Tag.GONE if self.is_negated else self.term.tag

    def retag(self, tag: Tag) -> None:
        self.term = self.term._replace(tag=tag)


def fold(word: str) -> str:
    """In lower case, without accents or apostrophes."""
    bare = re.sub(f"[{_APOSTROPHES}]", "", word).casefold()
    return "".join(c for c in unicodedata.normalize("NFKD", bare) if not unicodedata.combining(c))


def _key(phrase: str) -> str:
    return " ".join(fold(piece[0]) for piece in _PIECE.finditer(phrase))


PHRASES = {_key(phrase): term for phrase, term in TERMS.items()}
_LONGEST = max(phrase.count(" ") for phrase in PHRASES) + 1


def tokenise(text: str) -> list[Token]:
    """The longest term wins at each place."""
    pieces = list(_PIECE.finditer(text))
    words = [fold(piece[0]) for piece in pieces]
    tokens, index = [], 0
    while index < len(pieces):
        first, count = pieces[index], 1
        term = _FOUND_BY[first.lastindex - 1] if first.lastindex else Term(Tag.WORD)
        for length in range(0 if first.lastindex else min(_LONGEST, len(words) - index), 0, -1):
            if known := PHRASES.get(" ".join(words[index : index + length])):
                term, count = known, length
                break
        phrase = " ".join(words[index : index + count])
        token = Token(term, phrase, first.start(), pieces[index + count - 1].end())
        tokens += _without(token) or [token]
        index += count
    return tokens


def _without(token: Token) -> list[Token]:
    """A word such as "drumless" as a noun and its negation. Empty for any other."""
    stem = token.words.removesuffix("less")
    term = PHRASES.get(stem) if token.tag is Tag.WORD and stem != token.words else None
    if not (term and (term.parts or term.instruments)):
        return []
    cut = token.end - len("less")
    return [Token(term, stem, token.start, cut), Token(Term(Tag.OFF), "less", cut, token.end)]
