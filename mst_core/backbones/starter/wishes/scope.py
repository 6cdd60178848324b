"""Whether what is named is the whole band: "drums only", "solo harp", "a duet for two flutes"."""

from dataclasses import dataclass, field

from .instruments import MONOPHONIC, PIANOS
from .sentence import Match, Sentence
from .term import Tag, Term
from .tokens import PHRASES, Token
from .vocabulary import KEEPS_TUNE

_PLAYERS = (Tag.INSTRUMENT, Tag.PART, Tag.DRUMS, Tag.ROLE, Tag.WAY)
_BEFORE = """(?P<beside> PLAYER [WITH OVER AND])? ONLY (?P<verbs> [USE PLAYS ON WITH KEEP]*)
    PLAYER ([COMMA AND OR WITH OVER]* PLAYER)*"""
_AFTER = """(PLAYER (COMMA PLAYER)* COMMA? [AND WITH OR])? PLAYER PLAYS* [ONLY ALONE] (?! PLAYER)
    | PLAYER ([COMMA AND WITH OR]* PLAYER)* [COMMA AND WITH STOP GONE]* ALONE"""
_NOT_LIMITING = ("add", "adding", "put", "make", "let", "bring", "bring in", "throw in", "include")


@dataclass
class Scope:
    parts: set[str] = field(default_factory=set)  # if there are any, no other part plays
    is_closed: bool = False  # only the instruments and parts that are named play
    named_parts: set[str] = field(default_factory=set)  # those that are named as such players
    everywhere: list[Token] = field(default_factory=list)  # these play any part that is left

    def close(self, players: list[Token]) -> None:
        self.is_closed = True
        self.named_parts |= {
            part for one in players if one.tag is not Tag.ROLE for part in one.term.parts
        }


def find_scope(sentence: Sentence) -> Scope:
    scope = Scope()
    for match in sentence.find(f"{_BEFORE} | {_AFTER}"):
        if _is_limit(sentence, match):
            _limit(sentence, scope, match.tagged(*_PLAYERS), match.tagged(Tag.ONLY, Tag.ALONE))
    for match in sentence.find("SOLO ON? PLAYER | PLAYER PLAYS? SOLO"):
        _read_solo(sentence, scope, match)
    for match in sentence.find("ALL [PLAYS ON WITH USE]* INSTRUMENT (AND INSTRUMENT)?"):
        if match[0][0].words not in ("instruments", "anything", "whatever"):
            scope.everywhere += match.tagged(Tag.INSTRUMENT)
    for match in sentence.find("INSTRUMENT? [DUET ENSEMBLE]"):
        _read_group(sentence, scope, match)
    return scope


def _is_limit(sentence: Sentence, match: Match) -> bool:
    """Not "just add drums", nor "only the flute plays the tune"."""
    first, *others = match.tagged(*_PLAYERS)
    is_prefix = match[0][0].tag is Tag.ONLY
    if first.level and first.level.tag is not Tag.LOUD:
        return False
    if any(verb.words in _NOT_LIMITING for verb in match["verbs"]):
        return False
    if match.follows(Tag.KEEP) and match[0][-1].words == "alone":  # "leave the drums alone"
        return False
    if first.tag is Tag.ROLE and first.is_linked and not others:
        return is_prefix and first.is_part_first
    if first.tag is Tag.PART and any(word.words in ("a", "an") for word in first.modifiers):
        return len(first.modifiers) == 1  # "just a happy tune"
    # In "rock, no keyboards, just guitars" and "jazz, only brushes", one kind stands for another.
    refused = [token.term.tag for token in match.before[-3:] if token.is_negated]
    is_kit = first.tag is Tag.DRUMS and bool(first.term.asks or first.term.note) and not others
    if is_kit:
        return not (refused or sentence.has(Tag.GENRE, Tag.INSTRUMENT, Tag.ROLE, Tag.ENSEMBLE))
    is_contrast = first.term.tag in refused and first.term.is_section
    return not (is_contrast and sentence.has(Tag.GENRE))


def _limit(sentence: Sentence, scope: Scope, players: list[Token], words: list[Token]) -> None:
    if any(player.tag is Tag.INSTRUMENT for player in players):
        scope.close(players)
        return
    scope.parts |= {part for player in players for part in player.term.parts}
    sentence.cut(*words, *(p for p in players if p.tag is not Tag.ROLE and not p.term.asks))


def _read_solo(sentence: Sentence, scope: Scope, match: Match) -> None:
    """Either one player is alone, or takes the tune in front of a band."""
    (player,), (solo,) = match.tagged(*_PLAYERS), match.tagged(Tag.SOLO)
    is_prefix = match[0][0] is solo
    instruments = set(player.term.instruments)
    has_band = (
        any(token.tag is Tag.ENSEMBLE and token.term.asks for token in sentence.tokens)
        or solo.words in ("solos", "soloing")
        or (match.follows(Tag.WITH, Tag.AND) and sentence.has(Tag.GENRE))
        or (match.follows(Tag.USE) and match.before[-1].words in _NOT_LIMITING[:2])
        or (instruments <= MONOPHONIC and match.precedes("COMMA? [WITH OVER] [GENRE DRUMS]"))
        or (not is_prefix and match.precedes("[WITH OVER] [PLAYER GENRE]"))
        or (not is_prefix and _has_band_genre(sentence) and not instruments & set(PIANOS))
        or (not is_prefix and match.follows(Tag.WITH))
    )
    player.leans_to = "melody"
    if has_band and not is_prefix:
        sentence.tokens.append(
            Token(Term(Tag.UNMET, note=KEEPS_TUNE), "", min(player.start, solo.start), solo.end)
        )
    elif not has_band:
        if player.tag is Tag.ROLE and player.term.asks:  # "solo fingerpicked guitar"
            scope.is_closed = True
        else:
            _limit(sentence, scope, [player], [solo])


def _has_band_genre(sentence: Sentence) -> bool:
    genres = (one for token in sentence.tokens for one in (token, *token.modifiers))
    return any(one.tag is Tag.GENRE and "groove" in one.term.asks for one in genres)


def _read_group(sentence: Sentence, scope: Scope, match: Match) -> None:
    """A duet or a trio is closed once all of its players are named."""
    group = match[0][-1]
    players = [
        token for token in sentence.tokens if token.tag in _PLAYERS and token.words != "melody"
    ]
    named = {name for player in players for name in player.term.instruments[:1]}
    if group.words == "piano trio":  # which is another group in classical music
        genres = (one for token in sentence.tokens for one in (token, *token.modifiers))
        is_classical = any("cello" in one.term.asks.get("bass", ()) for one in genres)
        if (
            is_classical
            or named & {"violin", "cello"}
            or any(_is_piano_genre(t) for t in sentence.tokens)
        ):
            group.term = PHRASES["classical piano trio"]
            return
    count = {"trio": 3, "quartet": 4}.get(group.words.split()[-1], 0)
    size = group.term.number if group.tag is Tag.DUET else count
    if size and len({player.words for player in players}) >= size:
        scope.close(players)
    elif group.tag is Tag.DUET and len(players) == 1 and named and not _has_band_genre(sentence):
        players[0].term = players[0].term._replace(is_section=True)  # "saxophone quartet"
        scope.is_closed = True


def _is_piano_genre(token: Token) -> bool:
    return token.tag is Tag.GENRE and token.words in ("chamber music", "sonata", "baroque")
