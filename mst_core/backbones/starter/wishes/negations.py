"""What is refused: where each negation begins, and how far it reaches."""

from copy import copy
from itertools import takewhile

from .levels import negate_level
from .sentence import Match, Sentence
from .term import Tag
from .tokens import Token

_JOINTS = (Tag.AND, Tag.OR, Tag.COMMA)
_END = "(?= [COMMA STOP AND BUT] | $)"
# A verb that is not known passes a negation on to an instrument, as in "doesn't rely on guitars".
_NEGATION = """NOT [USE PLAYS ON WITH WORD]{1,5} (?= [INSTRUMENT DRUMS])
    | [NOT NOTHING INSTEAD] [USE PLAYS ON WITH TOO]* | NO [USE PLAYS ON]*"""
_BEFORE_LISTS = (":", "exclude", "excluding", "avoid", "omit", "remove", "ban", "leave out")
_SWAPPED = "[PLAYER VOCALS GENRE ENSEMBLE SOUND MOOD]"
_REPLACEMENTS = (
    f"REPLACE (?P<old> {_SWAPPED} (AND PLAYER)?) OFF? [WITH ON] (?P<new> {_SWAPPED})",
    f"(?P<old> {_SWAPPED}) PLAYS* BECOMES (?P<new> {_SWAPPED})",
    f"(?P<new> {_SWAPPED}) [COMMA PLAYS]* INSTEAD ON? (?P<old> {_SWAPPED} ([AND OR] PLAYER {_END})?)",
    f"INSTEAD USE* (?P<old> {_SWAPPED} ([AND OR] PLAYER)?) [COMMA USE PLAYS ON WITH]* (?P<new> {_SWAPPED})",
    "(?P<new> INSTRUMENT) COMMA? NOT (?P<old> INSTRUMENT)",
)


def find_negations(sentence: Sentence) -> None:
    _read_exceptions(sentence)
    for pattern in _REPLACEMENTS:
        for match in sentence.find(pattern):
            _replace(sentence, match)
    _read_limits(sentence)
    for match in sentence.find("NOT [USE ON PLAYS]* NO"):  # "don't drop the bass"
        if match[0][-1].words not in ("no", "none of"):
            sentence.drop(*match[0])
    # "take the drums out", "sax-free", "the organ should not play"
    pattern = f"""(?P<nouns> ((?<! WITH) PLAYER AND (?= PLAYER OFF))? [PLAYER SOUND VOCALS])
        ([PLAYS ON STOP]* OFF (?! WORD)
        | [PLAYS ON]* ([WORD MOOD]* [STOP COMMA]+)? [NO NOT] [PLAYS USE]* {_END}
        | (?<= [INSTRUMENT DRUMS]) NOT PLAYS* WORD {_END})"""
    for match in sentence.find(pattern):
        if not match.follows(Tag.NO):
            _negate(sentence, match[0], match["nouns"], spares_adjectives=True)
    while negation := next(sentence.find(_NEGATION), None):
        reached = negation.after[: _reach(negation)]
        _negate(sentence, [*negation[0], *reached], reached)
        sentence.drop(*negation[0])


def _read_exceptions(sentence: Sentence) -> None:
    """Turn "nothing but" into ONLY, and "anything but" into NO."""
    pattern = """(?P<only> NOTHING | ALONE | [NO NOT] [USE PLAYS]* ALL | ALL OFF)
        COMMA? [EXCEPT BUT THAN] (?= ON? PLAYER)
        | ALL [PLAYS USE]? (COMMA? EXCEPT | BUT (?= TOPIC))"""
    for match in sentence.find(pattern):
        match[0][0].retag(Tag.ONLY if match["only"] else Tag.NO)
        sentence.join(match[0][0], match[0])
    # "no guitars except an acoustic one" refuses the first, but "jazz except the sax" the second.
    for match in sentence.find("EXCEPT"):
        before = takewhile(lambda token: token.tag is not Tag.STOP, reversed(match.before))
        is_excepted = any(token.tag in (Tag.NO, Tag.NOT, Tag.ALL, Tag.LEVEL) for token in before)
        if not (is_excepted or (match.follows(Tag.INSTRUMENT) and match.precedes("ON? PART"))):
            match[0][0].retag(Tag.NO)


def _read_limits(sentence: Sentence) -> None:
    """An instrument that is refused for one part only, or for all but one."""
    for match in sentence.find("[NO NOT] [USE PLAYS]* (?P<noun> INSTRUMENT) SOLO"):
        (noun,) = match["noun"]
        noun.term = noun.term._replace(tag=Tag.ROLE, parts=("melody",))
        sentence.join(noun, match[0][-2:])
    # "piano, but not for the melody"; "no piano except for the chords"
    pattern = """[INSTRUMENT ROLE] [COMMA BUT ONLY]*
        (?P<limit> (NOT [USE PLAYS]* ON | EXCEPT ON? | (?<= ROLE [COMMA BUT]) NOT) PART)"""
    for match in sentence.find(pattern):
        noun, part = match[0][0], match[0][-1]
        if match["limit"][1] is part and noun.tag is Tag.ROLE and noun.is_part_first:
            continue
        is_refused = any(token.tag in (Tag.NO, Tag.NOT) for token in match.before[-2:])
        part.term = noun.term._replace(tag=Tag.ROLE, parts=part.term.parts[:1], asks={})
        sentence.join(part, match["limit"])
        if not (is_refused and match.tagged(Tag.EXCEPT)):
            _negate(sentence, [part], [part])


def _replace(sentence: Sentence, match: Match) -> None:
    old, new = match["old"], match["new"][0]
    if match.follows(Tag.NOT, Tag.NO):
        return
    if match[0][0].words == "substitute" and match[0][-2].words == "for":
        old, new = [new], old[0]
    joints = [token for token in match[0] if token is not new and token not in old]
    first = old[0]
    if new.tag is Tag.INSTRUMENT and first.tag in (Tag.PART, Tag.VOCALS, Tag.ROLE):
        new.term = new.term._replace(tag=Tag.ROLE, parts=first.term.parts[:1])
    new.replaces = first.term
    if first.tag in (Tag.PART, Tag.DRUMS, Tag.VOCALS) and not first.term.asks:
        is_same_part = first.term.parts[0] in new.term.parts or new.tag is Tag.GENRE
        if is_same_part or (set(new.term.instruments) and first.tag is not Tag.DRUMS):
            joints, old = [*joints, first], old[1:]
    if first.tag is Tag.ROLE:  # "the piano melody" is the piano's, wherever it plays
        first.term = first.term._replace(tag=Tag.INSTRUMENT, parts=())
    _negate(sentence, [*joints, *old], old)
    sentence.drop(*joints)


def _reach(match: Match) -> int:
    """How many of the tokens after a negation it refuses."""
    negation, after = match[0][0], match.after
    if not match.precedes("[TOPIC SOLO DOUBLING]"):
        if negation.tag is Tag.NOT and len(match[0]) == 1:  # the next word may be a verb
            return int(match.precedes(f"WORD {_END}"))
        words = [token.tag is Tag.WORD for token in after[:3]]
        return [*words, False].index(False)
    takes_commas = match[0][-1].words in _BEFORE_LISTS
    reach = index = 1
    while True:
        joints = [token.tag for token in takewhile(lambda one: one.tag in _JOINTS, after[index:])]
        is_next, index = index == reach, index + len(joints) + 1
        if not joints or index > len(after) or not _continues(after, index - 1, Tag.OR in joints):
            return reach
        # "No drums, piano and bass" names what does play. "Without" is not used so.
        ends_list = Tag.AND in joints and negation.words not in ("no", "not", "no more")
        if takes_commas or Tag.OR in joints or (joints == [Tag.AND] if is_next else ends_list):
            reach = index


def _continues(after: list[Token], index: int, is_after_or: bool) -> bool:
    """Whether `after[index]` can be one more of the things that are refused with `after[0]`."""
    first, token = after[0], after[index]
    kinds = (Tag.INSTRUMENT, Tag.PART, Tag.DRUMS, Tag.WAY, Tag.VOCALS, Tag.SOUND, Tag.UNMET)
    styles = (Tag.GENRE, Tag.MOOD, Tag.LOUD)
    if is_after_or:
        return token.tag in (*kinds, *styles, Tag.ROLE, Tag.ENSEMBLE, Tag.WORD, Tag.SOLO)
    following = after[index + 1].tag if index + 1 < len(after) else None
    if token.level or token.leans_to or following in (Tag.ONLY, Tag.ALONE, Tag.SOLO, Tag.PLAYS):
        return False
    if token.modifiers and not first.modifiers:  # "no drums and a soft piano"
        return [one.words for one in token.modifiers] in (["the"], ["any"])
    if any(one.words in ("a", "an", "some") for one in token.modifiers):
        return any(one.words in ("a", "an") for one in first.modifiers)
    return token.tag in (styles if first.tag in styles else kinds)


def _negate(
    sentence: Sentence, phrase: list[Token], nouns: list[Token], spares_adjectives: bool = False
) -> None:
    """Refuse `nouns`, and keep all of `phrase` from the director."""
    sentence.cut(*phrase)
    for noun in nouns:
        if noun.tag in _JOINTS:
            sentence.drop(noun)
            continue
        if not spares_adjectives:
            sentence.cut(*noun.modifiers)
            for modifier in noun.modifiers:
                modifier.is_negated = True
        # "Don't make the drums too loud" keeps them, but "no loud guitars" has none.
        if noun.level and not (noun.level.tag is Tag.LOUD and noun.term.instruments):
            noun.level = copy(noun.level)
            negate_level(noun.level)
        else:
            noun.is_negated = True
    if spares_adjectives:
        sentence.drop(*(token for token in phrase if token not in nouns))
