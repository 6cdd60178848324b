"""Whether what is named is the whole band: "drums only", "solo harp", "a duet for two flutes"."""

from dataclasses import dataclass, field

from .instruments import MONOPHONIC, PIANOS
from .sentence import Match, Sentence
from .term import Tag, Term
from .tokens import PHRASES, Token
from .vocabulary import KEEPS_TUNE

_PLAYERS = (Tag.INSTRUMENT, Tag.PART, Tag.DRUMS, Tag.ROLE, Tag.WAY)
_BEFORE = """(PLAYER [WITH OVER AND])? ONLY (?P<verbs> [USE PLAYS ON WITH KEEP]*)
    PLAYER ([COMMA AND OR WITH OVER]* PLAYER)*"""
_AFTER = """(PLAYER (COMMA PLAYER)* COMMA? [AND WITH OR])? PLAYER PLAYS* [ONLY ALONE] (?! PLAYER)
    | PLAYER ([COMMA AND WITH OR]* PLAYER)* [COMMA AND WITH STOP GONE]* ALONE"""
_EVERYWHERE = """ALL [PLAYS ON WITH USE]* INSTRUMENT (AND INSTRUMENT)?
    | INSTRUMENT [PLAYS ON]* ALL (?! [TOPIC WORD])"""
_NOT_LIMITING = ("add", "adding", "put", "make", "let", "bring", "bring in", "throw in", "include")


@dataclass
class Scope:
    parts: set[str] = field(default_factory=set)  # if there are any, no other part plays
    is_closed: bool = False  # only the instruments and parts that are named play
    named_parts: set[str] = field(
        default_factory=set
    )  # such as a bass that is one of those players
    everywhere: list[Token] = field(default_factory=list)  # these play any part that is left

    def close(self, players: list[Token]) -> None:
        self.is_closed = True
        self.named_parts |= {
            part for one in players if one.tag is not Tag.ROLE for part in one.term.parts
        }


def find_scope(sentence: Sentence) -> Scope:
    scope = Scope()
    for match in sentence.find("ONLY GENRE | GENRE [ONLY ALONE]"):
        if match.tagged(Tag.GENRE)[0].words == "drum and bass":
            scope.parts |= {"drums", "bass"}
            sentence.cut(*match[0])
    for match in sentence.find(f"{_BEFORE} | {_AFTER}"):
        if _is_limit(sentence, match):
            _limit(sentence, scope, match.tagged(*_PLAYERS), match.tagged(Tag.ONLY, Tag.ALONE))
    for match in sentence.find("SOLO ON? PLAYER | PLAYER PLAYS? SOLO"):
        _read_solo(sentence, scope, match)
    for match in sentence.find(_EVERYWHERE):
        if match.tagged(Tag.ALL)[0].words not in ("instruments", "anything", "whatever"):
            scope.everywhere += match.tagged(Tag.INSTRUMENT)
    for match in sentence.find("[DUET ENSEMBLE]"):
        _read_group(sentence, scope, *match[0])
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
    is_contrast = first.tag is Tag.INSTRUMENT and first.tag in refused
    is_tune = set(first.term.instruments) <= MONOPHONIC and not others
    return not (is_contrast and (is_tune or _has_drummer(sentence)))


def _limit(sentence: Sentence, scope: Scope, players: list[Token], words: list[Token]) -> None:
    if any(player.tag is Tag.INSTRUMENT for player in players):
        scope.close(players)
        return
    scope.parts |= {part for player in players for part in player.term.parts}
    sentence.cut(*words, *(p for p in players if p.tag is not Tag.ROLE and not p.term.asks))


def _read_solo(sentence: Sentence, scope: Scope, match: Match) -> None:
    """Either one player is alone, or takes the tune in front of a band."""
    (player,), (solo,) = match.tagged(*_PLAYERS), match.tagged(Tag.SOLO)
    player.leans_to = "melody"
    if not _has_band(sentence, match, player, solo):
        if player.term.instruments:
            scope.close([player])
        else:
            _limit(sentence, scope, [player], [solo])
    elif solo is match[0][-1]:
        sentence.tokens.append(Token(Term(Tag.UNMET, note=KEEPS_TUNE), "", player.start, solo.end))


def _has_band(sentence: Sentence, match: Match, player: Token, solo: Token) -> bool:
    instruments = set(player.term.instruments)
    if any(token.tag is Tag.ENSEMBLE and token.term.asks for token in sentence.tokens):
        return True
    if " meets " in sentence.text:  # as in the reading of several pictures
        return True
    if match.follows(Tag.USE) and match.before[-1].words in ("add", "adding", "include"):
        return True
    if solo is match[0][0]:  # "ambient with solo flute", "solo sax over a beat"
        is_featured = match.follows(Tag.WITH, Tag.AND) or player.is_linked
        is_featured |= [token.tag for token in match.before[-2:]] == [Tag.PART, Tag.ON]
        is_backed = instruments <= MONOPHONIC and match.precedes("COMMA? [WITH OVER] [GENRE DRUMS]")
        return is_backed or (is_featured and sentence.has(Tag.GENRE))
    if solo.words != "solo" or match.follows(Tag.WITH) or match.precedes("[WITH OVER] TOPIC"):
        return True
    is_rock = bool(player.modifiers) and "distorted guitar" in instruments  # "epic guitar solo"
    return is_rock or (_has_drummer(sentence) and not instruments & set(PIANOS))


def _genres(sentence: Sentence) -> list[Token]:
    words = (one for token in sentence.tokens for one in (token, *token.modifiers))
    return [word for word in words if word.tag is Tag.GENRE]


def _has_drummer(sentence: Sentence) -> bool:
    """Whether a genre is named that is played by a band."""
    return any("groove" in genre.term.asks for genre in _genres(sentence))


def _read_group(sentence: Sentence, scope: Scope, group: Token) -> None:
    """A duet or a trio is closed once all of its players are named."""
    players = [one for one in sentence.tokens if one.tag in _PLAYERS and one.words != "melody"]
    named = {name for player in players for name in player.term.instruments[:1]}
    is_classical = named & {"violin", "cello"} or (_genres(sentence) and not _has_drummer(sentence))
    size = group.term.number or {"trio": 3, "quartet": 4}.get(group.words.split()[-1], 0)
    if group.words == "piano trio" and is_classical:
        group.term = PHRASES["classical piano trio"]
    elif size and len({player.words for player in players}) >= size:
        scope.close(players)
    elif group.tag is Tag.DUET and len(players) == 1 and named and not _has_drummer(sentence):
        players[0].term = players[0].term._replace(is_section=True)  # "saxophone quartet"
        scope.close(players)
