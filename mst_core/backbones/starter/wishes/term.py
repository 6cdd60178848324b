"""What a word or phrase means to the parser of wishes."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

Choices = Mapping[str, frozenset[str]]  # for each of some traits, some of its options
_NOTHING: Choices = {}


class Tag(Enum):
    """A term's part of speech. The grammar's patterns are written in these names."""

    INSTRUMENT = auto()
    PART = auto()  # melody, chords or bass, or several parts at once
    DRUMS = auto()
    ROLE = auto()  # an instrument together with the part that it plays
    WAY = auto()  # of playing one part
    SOUND = auto()  # room, tone, register or articulation
    ENSEMBLE = auto()
    GENRE = auto()
    MOOD = auto()
    VOCALS = auto()
    UNMET = auto()  # something that a restyle cannot do
    WORD = auto()  # any word that is not a term
    GONE = auto()  # a phrase that was negated

    NO = auto()
    NOT = auto()
    OFF = auto()  # a negation that follows its noun
    EXCEPT = auto()
    ALL = auto()
    NOTHING = auto()
    ONLY = auto()
    ALONE = auto()
    SOLO = auto()
    DUET = auto()

    LEVEL = auto()  # louder
    LOUD = auto()  # loud, which is often no more than a mood
    UP = auto()  # a level that can only follow its noun
    DEGREE = auto()
    TOO = auto()
    AMOUNT = auto()  # in decibels
    THAN = auto()

    REPLACE = auto()
    BECOMES = auto()
    INSTEAD = auto()
    DOUBLED = auto()
    DOUBLING = auto()
    OVER = auto()
    UNDER = auto()
    PLAYS = auto()
    USE = auto()
    KEEP = auto()  # a verb that a negation does not pass, as in "don't bury the tune"
    ON = auto()
    WITH = auto()
    AND = auto()
    OR = auto()
    BUT = auto()
    COMMA = auto()
    STOP = auto()
    THE = auto()
    FILLER = auto()


class Term(NamedTuple):
    tag: Tag
    parts: tuple[str, ...] = ()  # those that it names, or that it is a way of playing
    instruments: tuple[str, ...] = ()  # any of them will do, and the first is the usual one
    asks: Choices = _NOTHING
    bans: Choices = _NOTHING  # what its negation rules out, of "instrument" or any trait
    silent: tuple[str, ...] = ()  # the parts that an ensemble goes without
    number: float = 0.0  # decibels, a factor on them, or how many players
    note: str = ""  # why it cannot be done
    is_stand_in: bool = False  # `instruments` only resemble it
    is_section: bool = False  # several players, who can play chords between them
    is_complaint: bool = False  # "too loud" and "not too loud" ask for the same
    is_ambiguous: bool = False  # it has this meaning only beside another term


def names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def choices(**traits: str) -> dict[str, frozenset[str]]:
    return {trait: frozenset(names(options)) for trait, options in traits.items()}


def terms(spellings: str, term: Term) -> dict[str, Term]:
    return dict.fromkeys(names(spellings), term)
