"""Which parts and instruments are asked to be louder or quieter."""

import re

from .sentence import Sentence
from .term import Tag, Term
from .tokens import MINUS, Token
from .vocabulary import KEEPS_LOUDNESS, STEP_DB

_PARTICLES = {("bring", "out"): STEP_DB, ("back", "off"): -STEP_DB}
_NOUN = "[PLAYER VOCALS]"
_END = "(?= [COMMA STOP AND BUT THAN] | $)"
_BEFORE = f"""(?P<level> LEVEL) [ON USE]*
    (?P<nouns> {_NOUN} ((COMMA [INSTRUMENT PART DRUMS])* COMMA? AND [INSTRUMENT PART DRUMS]
        (?! [PLAYS NOT]* [LEVEL UP LOUD OFF]))?)
    (?P<more> [DEGREE AMOUNT UP]*)"""
# A level that has a noun on either side belongs to the second, unless that has a level of its own.
_AFTER = f"""(?P<those> ((?<![WITH NO]) [INSTRUMENT PART DRUMS] AND)? {_NOUN})
    ((COMMA? BUT USE* | COMMA USE*) (?= [LEVEL LOUD] {_END}) | [PLAYS ON UP]*?)
    (?P<last> [LEVEL UP LOUD]) (?! (?<= LEVEL) {_NOUN} (?! PLAYS* [LEVEL UP]) | UP)"""
_ALL_BUT = """(LEVEL ALL | ALL PLAYS* [LEVEL UP]) COMMA? [EXCEPT BUT] (?P<one> PLAYER)
    | ALL [EXCEPT BUT] (?P<other> PLAYER) PLAYS* [LEVEL UP]"""


def join_degrees(sentence: Sentence) -> None:
    """Make one token of "a bit quieter", "not too loud" or "down by 3 dB"."""
    pattern = """(NOT PLAYS*)? [DEGREE AMOUNT]* TOO? (?P<level> [LEVEL LOUD UP]) UP?
        (AMOUNT | DEGREE (?! TOO? [LEVEL LOUD]))?"""
    for match in sentence.find(pattern):
        (level,) = match["level"]
        if match.tagged(Tag.TOO) and level.tag is Tag.LOUD:
            level.term = _opposite(level)
        if match.tagged(Tag.NOT):
            negate_level(level)
        _scale(level, match.tagged(Tag.DEGREE, Tag.AMOUNT))
        sentence.join(level, match[0])


def negate_level(level: Token) -> None:
    """Not loud is quieter, and so is not too loud. Not louder is no change."""
    if level.tag is Tag.LOUD:
        level.term = _opposite(level)
    elif not level.term.is_complaint:
        level.term = level.term._replace(number=0.0)


def find_levels(sentence: Sentence) -> None:
    for match in sentence.find("NO PLAYER [AMOUNT DEGREE] | [USE UP] PLAYER OFF"):
        verb, _, last = match[0]
        if verb.words in ("cut", "drop"):  # "cut the bass by 3 dB"
            verb.term = Term(Tag.LEVEL, number=-STEP_DB)
        elif db := _PARTICLES.get((verb.words, last.words)):
            last.term = Term(Tag.UP, number=db)
    for match in sentence.find("(LEVEL [ON USE]* PLAYER)? AMOUNT"):
        if len(match[0]) == 1:
            match[0][0].term = Term(Tag.LEVEL, number=_decibels(match[0][0]))
    for match in sentence.find(_ALL_BUT):  # the same as the opposite for that part
        (noun,), (level,) = match["one"] or match["other"], match.tagged(Tag.LEVEL, Tag.UP)
        level.term = level.term._replace(number=-level.term.number)
        noun.level = level
        sentence.cut(*match[0])
        sentence.drop(*(token for token in match[0] if token is not noun))
    for match in sentence.find(f"{_BEFORE} | {_AFTER}"):
        (level,) = match["level"] or match["last"]
        nouns = [t for t in match["nouns"] or match["those"] if t.tag not in (Tag.AND, Tag.COMMA)]
        _scale(level, match["more"])
        for noun in nouns:
            noun.level = level
            # Without them the director reads the same style, and so only the level changes.
            is_spare = noun.tag is not Tag.INSTRUMENT or sentence.has(Tag.GENRE, Tag.ENSEMBLE)
            if is_spare and not (noun.tag is Tag.ROLE or noun.term.asks):
                sentence.cut(noun, *(one for one in noun.modifiers if one.tag is Tag.THE))
        used = [level, *match["more"]]
        if match.precedes(f"THAN {_NOUN}"):
            used += match.after[:2]
        if level.term.is_complaint and level.tag is Tag.UP and match.precedes(_NOUN):
            used += match.after[:1]
        sentence.cut(*used)
        sentence.drop(*used)
    for noun in sentence.tokens:
        noun.level = noun.level or _adjective(noun)
    for match in sentence.find("LEVEL (TOPIC | WORD)?"):
        _read_stray(sentence, *match[0])


def _read_stray(sentence: Sentence, level: Token, following: Token | None = None) -> None:
    """A level with no part or instrument, as in "less jazzy" or "make it louder"."""
    if following and level.words in ("less", "fewer", "too much", "so much", "not much", "reduce"):
        level.retag(Tag.NO)
    elif level.words in ("louder", "quieter") or level.words.endswith("db"):
        level.term = Term(Tag.UNMET, note=KEEPS_LOUDNESS)
    else:
        sentence.drop(level)


def _adjective(noun: Token) -> Token | None:
    """The "quiet" of "quiet drums". "Heavy drums" and "low strings" are not about the mix."""
    for word in noun.modifiers:
        means_level = ("bass",) if word.term.number > 0 else ("drums",)
        if word.tag is Tag.LOUD and (not word.term.is_ambiguous or noun.term.parts == means_level):
            return word
    return None


def _opposite(level: Token) -> Term:
    return Term(Tag.LEVEL, number=-STEP_DB if level.term.number > 0 else STEP_DB, is_complaint=True)


def _decibels(amount: Token) -> float:
    typed = re.sub(f"[{MINUS}]", "-", amount.words).replace(",", ".")
    return float(re.findall(r"-?\d+(?:\.\d+)?", typed)[0])


def _scale(level: Token, degrees: list[Token]) -> None:
    db = level.term.number
    for degree in degrees:
        if degree.tag is Tag.AMOUNT and db:
            db *= abs(_decibels(degree) / db)
        elif degree.tag is Tag.DEGREE:
            db *= degree.term.number
    level.term = level.term._replace(number=db)
