"""Joining words into phrases: a noun with its adjectives, and an instrument with its part."""

from .instruments import BASSES
from .sentence import Match, Sentence
from .term import Tag, Term
from .tokens import Token

_LINK = "[PLAYS ON NOT]"
_PARTS = "[PART VOCALS]"
_EITHER = "INSTRUMENT (OR INSTRUMENT)*"
# "chords and bass on piano", "melody: flute and violin", "lead guitar"
_PART_FIRST = f"""
    (?P<parts> ((?<![NO NOT LEVEL]) PART (COMMA PART)* COMMA? AND)? {_PARTS})
    (?P<link> (COMMA (?=[PLAYS ON]))? [PLAYS ON NOT USE]* ((?<=PLAYS) WITH)?)
    (?P<first> {_EITHER}) (?P<second> AND INSTRUMENT (?! {_LINK}* PART))?"""
# "flute and violin play the tune", "piano for chords and bass", "cello melody"
_INSTRUMENT_FIRST = f"""
    (?P<other> (?<![NO NOT]) INSTRUMENT AND (?= INSTRUMENT [PLAYS ON]))? (?P<own> {_EITHER})
    (?P<verb> (COMMA (?= PLAYS))? {_LINK}*) (?! (?<={_LINK}) {_PARTS} ON INSTRUMENT (?! ON? PART))
    (?P<played> {_PARTS} ((COMMA PART)* COMMA? [AND OR] PART (?! {_LINK}* INSTRUMENT))?)"""


def join_phrases(sentence: Sentence) -> None:
    _join_adjectives(sentence)
    for match in sentence.find("PART [PLAYS ON]+ PART"):  # "the bass plays the tune"
        ends = {token.term.parts: token for token in match.tagged(Tag.PART)}
        if ends.keys() == {("melody",), ("bass",)} and not match.precedes("[PLAYS ON]* INSTRUMENT"):
            ends["bass",].term = Term(Tag.INSTRUMENT, instruments=BASSES)
    _join_ways(sentence)
    _join_doubles(sentence)
    for match in sentence.find(f"{_PART_FIRST} | {_INSTRUMENT_FIRST}"):
        (_part_first if match["parts"] else _instrument_first)(sentence, match)
    # "for the melody, use a flute", "play the tune with a flute"
    pattern = "(ON PART COMMA USE* | PLAYS PART WITH) INSTRUMENT (?! PART)"
    for match in sentence.find(pattern):
        _cast(sentence, match[0][-1], match.tagged(Tag.PART), match[0][1:]).is_linked = True
    for match in sentence.find("PART PLAYS* ON WORD+ (?= [COMMA STOP AND] | $)"):
        if match.tagged(Tag.ON)[0].words in ("on", "by"):
            match[0][-1].term = Term(Tag.UNMET, note="the starter has no such instrument")
    _find_leanings(sentence)


def either(tokens: list[Token]) -> Token:
    """The first of some instruments, changed so that any of them will do."""
    first, *others = (token for token in tokens if token.term.instruments)
    for other in others:
        first.term = first.term._replace(
            instruments=(*first.term.instruments, *other.term.instruments),
            bans={"instrument": _family(first) | _family(other)},
            is_stand_in=first.term.is_stand_in and other.term.is_stand_in,
        )
    return first


def _family(instrument: Token) -> frozenset[str]:
    return instrument.term.bans.get("instrument", frozenset())


def _join_adjectives(sentence: Sentence) -> None:
    adjective = "[MOOD GENRE WORD LOUD]"
    pattern = f"""(THE+ ([MOOD WORD LOUD] [COMMA AND] (?= {adjective}))*)? {adjective}{{0,4}}
        [PLAYER SOUND ENSEMBLE GENRE VOCALS UNMET]"""
    for match in sentence.find(pattern):
        *modifiers, noun = match[0]
        noun.modifiers = modifiers
        sentence.drop(*modifiers)
    sentence.drop(*(token for token in sentence.tokens if token.tag is Tag.THE))


def _join_ways(sentence: Sentence) -> None:
    """As in "strummed guitar", "piano playing arpeggios" and "the bass should walk"."""
    pattern = """WAY [PLAYS ON]* (INSTRUMENT (?! PART) | PART)
        | [INSTRUMENT PART] [PLAYS ON]* WAY (?! [INSTRUMENT PART])"""
    for match in sentence.find(pattern):
        (way,), (noun,) = match.tagged(Tag.WAY), match.tagged(Tag.INSTRUMENT, Tag.PART)
        if noun.tag is Tag.PART and way.term.parts[0] in noun.term.parts:
            way.term = way.term._replace(is_ambiguous=False)
            sentence.join(way, match[0])
        elif noun.tag is Tag.INSTRUMENT and _suits(way, noun, is_linked=len(match[0]) > 2):
            noun.term = noun.term._replace(tag=Tag.ROLE, parts=way.term.parts, asks=way.term.asks)
            sentence.join(noun, match[0])
    for match in sentence.find("WAY INSTRUMENT PART"):  # "arpeggiated synth chords"
        match[0][0].term = match[0][0].term._replace(is_ambiguous=False)
    for token in sentence.tokens:
        if token.tag is Tag.WAY and token.term.is_ambiguous:
            token.retag(Tag.WORD)


def _suits(way: Token, instrument: Token, is_linked: bool) -> bool:
    """Not "walking bass piano drums", which is a list."""
    if way.term.parts == ("bass",):
        return is_linked or _is_low(instrument)
    return instrument.term.instruments[0] not in BASSES


def _join_doubles(sentence: Sentence) -> None:
    pattern = """(DOUBLED | DOUBLING PART?) [ON WITH]* INSTRUMENT
        | INSTRUMENT PLAYS* DOUBLING PART?"""
    for match in sentence.find(pattern):
        if all(part.term.parts == ("melody",) for part in match.tagged(Tag.PART)):
            (instrument,) = match.tagged(Tag.INSTRUMENT)
            instrument.term = instrument.term._replace(tag=Tag.ROLE, parts=("double",))
            sentence.join(instrument, match[0])


def _part_first(sentence: Sentence, match: Match) -> None:
    parts = match.tagged(Tag.PART, Tag.VOCALS, group="parts")
    instrument, is_linked = match["first"][0], bool(match["link"])
    if not is_linked and (parts[-1].tag is Tag.VOCALS or _is_listed_bass(parts[-1], instrument)):
        return
    if match.follows(Tag.NO) and match.tagged(Tag.COMMA, Tag.USE, group="link"):
        return  # "without the melody, played on piano"
    if match.follows(Tag.NO) and not is_linked and match.precedes("PART"):  # "no tune piano chords"
        _cast(sentence, instrument, match.after[:1], [instrument, match.after[0]])
        return
    parts = parts if is_linked else parts[-1:]
    tokens = match[0][match[0].index(parts[0]) : len(match[0]) - len(match["second"])]
    role = _cast(sentence, either(match["first"]), parts, tokens)
    role.is_part_first, role.is_linked = True, is_linked
    if match["second"] and is_linked and "melody" in role.term.parts and not role.is_negated:
        match["second"][-1].leans_to = "double"


def _instrument_first(sentence: Sentence, match: Match) -> None:
    parts = match.tagged(Tag.PART, Tag.VOCALS, group="played")
    instrument, is_linked = match["own"][0], bool(match["verb"])
    if not is_linked and parts[0].tag is Tag.VOCALS:
        return
    is_in_list = match.precedes("[COMMA AND OR]* DRUMS")  # "piano bass and drums"
    is_apart = is_in_list or parts[0].modifiers
    if is_apart and not is_linked and _is_listed_bass(parts[0], instrument):
        return
    is_bassist = parts[-1].term.parts == ("bass",) and (is_in_list or not is_linked)
    is_other = not is_linked and (parts[-1].modifiers or match.tagged(Tag.OR, group="played"))
    if len(parts) > 1 and (is_bassist or is_other):
        parts.pop()
    tokens = match[0][len(match["other"]) : match[0].index(parts[-1]) + 1]
    role = _cast(sentence, either(match["own"]), parts, tokens)
    role.is_linked = is_linked
    if match["other"] and "melody" in role.term.parts and not match.follows(Tag.WITH):
        match["other"][0].leans_to = "double"


def _cast(sentence: Sentence, instrument: Token, parts: list[Token], tokens: list[Token]) -> Token:
    own = tuple(dict.fromkeys(part.term.parts[0] for part in parts))
    instrument.term = instrument.term._replace(tag=Tag.ROLE, parts=own)
    sentence.join(instrument, tokens)
    if any(token.tag is Tag.NOT for token in tokens):
        instrument.is_negated = True
        sentence.cut(instrument)
    return instrument


def _is_low(instrument: Token) -> bool:
    return instrument.term.instruments[0] in (*BASSES, "tuba", "cello", "pizzicato strings")


def _is_listed_bass(part: Token, instrument: Token) -> bool:
    """Whether "bass" beside this instrument may well be another player."""
    return part.words in ("bass", "base") and not _is_low(instrument)


def _find_leanings(sentence: Sentence) -> None:
    """As in "flute over strings", "with an accompanying guitar" and "play it on a harp"."""
    for match in sentence.find("""(?P<first> [INSTRUMENT ROLE])? [COMMA PLAYS]*
        (?P<word> [OVER UNDER]) (?P<last> [INSTRUMENT ROLE])?"""):
        first, (word,), last = match["first"], match["word"], match["last"]
        is_over = word.tag is Tag.OVER or (not first and word.words.endswith("ing"))
        above, below = (first, last) if is_over else (last, first)
        for token in above:
            token.leans_to = token.leans_to or "melody"
        for token in below:
            token.leans_to = token.leans_to or ("bass" if _is_low(token) else "chords")
    for match in sentence.find("(^ | [PLAYS GENRE]) ON INSTRUMENT (?! [AND COMMA]+ INSTRUMENT)"):
        if match[0][-2].words in ("on", "by"):
            match[0][-1].leans_to = match[0][-1].leans_to or "melody"
