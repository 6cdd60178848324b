"""All that a text asks for, gathered from its phrases."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from ....features.vocabulary import MOODS, STYLES
from ....leadsheet import PARTS, LeadSheet
from .levels import find_levels, join_degrees
from .meanings import settle_meanings
from .negations import find_negations
from .options import IDIOM_OF, SLOTS
from .phrases import either, join_phrases
from .remarks import is_already_so
from .scope import Scope, find_scope
from .sentence import Sentence
from .term import Choices, Tag
from .tokens import PHRASES, Token

# What `style_audio` puts after the user's own words: the start of a description of a recording.
_HEARD = re.compile(
    rf", (?=(({'|'.join(MOODS)}) )?(({'|'.join(STYLES)}) )?music( with [a-z ,]+|(, no [a-z ]+)*)$)"
)
_NO_KIT = frozenset({"none", "toms", "hand drums"})  # a film score or a raga may do without
_EVERYDAY = ("house", "jungle", "club", "dance", "lounge", "country", "soul", "trap", "swing")


@dataclass
class BandRequest:
    scope: Scope = field(default_factory=Scope)
    genres: list[Token] = field(default_factory=list)
    players: list[Token] = field(default_factory=list)  # instruments, some with their parts
    refused: list[Token] = field(default_factory=list)  # instruments that are to play no part
    asks: dict[str, frozenset[str]] = field(default_factory=dict)
    ensemble: dict[str, frozenset[str]] = field(default_factory=dict)  # gives way to all else
    bans: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    wanted: set[str] = field(default_factory=set)  # parts
    silent: set[str] = field(default_factory=set)
    mix_db: dict[str, float] = field(default_factory=dict)
    unmet: list[Token] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    heard_from: int = 0  # from here on, the text only describes a style recording

    def is_heard(self, token: Token) -> bool:
        return token.start >= self.heard_from

    def usual(self, *seats: str) -> set[str]:
        """The instruments that the genres which are named would have there, or anywhere."""
        asks = [genre.term.asks for genre in self.genres]
        return {n for own in asks for seat in seats or SLOTS.values() for n in own.get(seat, ())}


def read_request(sentence: Sentence, sheet: LeadSheet | None) -> BandRequest:
    """`sentence` is left with the cuts that make it the director's text."""
    settle_meanings(sentence)
    join_degrees(sentence)
    join_phrases(sentence)
    find_levels(sentence)
    find_negations(sentence)
    for match in sentence.find("INSTRUMENT (OR INSTRUMENT)+"):
        if all(token.words == "or" for token in match.tagged(Tag.OR)):
            sentence.join(either(match[0]), match[0])
    heard = _HEARD.search(sentence.text)
    request = BandRequest(
        find_scope(sentence), heard_from=heard.end() if heard else len(sentence.text)
    )
    request.genres = [genre for token in sentence.tokens for genre in _genres(token)]
    for token in sentence.tokens:
        if token.term.note:
            _remark(request, sentence, token, sheet)
        if token.is_negated:
            _refuse(request, token)
        else:
            _ask(request, sentence, token)
    _settle_silence(request, sentence)
    return request


def keeps_drums(sentence: Sentence, request: BandRequest) -> bool:
    """Whether every genre that is named has a drum kit, and the words leave it in.

    Of "folk rock", the last word counts. Of "rock with an atmospheric pad", only "rock" does.
    """
    genres = [genre for genre in request.genres if not _is_everyday_word(genre)]
    heads = [genre for genre in genres if genre in sentence.tokens] or genres[-1:]
    grooves = [genre.term.asks.get("groove", _NO_KIT) for genre in heads]
    is_left_in = not ("drums" in request.silent or request.scope.everywhere)
    return is_left_in and bool(grooves) and all(map(_NO_KIT.isdisjoint, grooves))


def _is_everyday_word(genre: Token) -> bool:
    """As in "an old house" and "the jungle"."""
    return genre.words in _EVERYDAY and any(word.tag is Tag.THE for word in genre.modifiers)


def _genres(token: Token) -> list[Token]:
    """The genres in a phrase that apply to the whole band. That of "trap drums" does not."""
    words = [*token.modifiers, token]
    if token.tag in (Tag.PART, Tag.DRUMS):
        words = token.modifiers[:-1]
    elif token.tag is Tag.ENSEMBLE:  # "jazz trio"
        words.append(replace(token, term=PHRASES.get(token.words.split()[0], token.term)))
    return [word for word in words if word.tag is Tag.GENRE]


def _remark(
    request: BandRequest, sentence: Sentence, token: Token, sheet: LeadSheet | None
) -> None:
    if token.term.tag is Tag.DRUMS:  # a single drum can be asked for, as it comes with the kit
        if token.is_negated or (token.level and token.level.tag is not Tag.LOUD):
            request.unmet.append(token)
            token.level = None
    elif not (token.is_negated or request.is_heard(token)):
        if not is_already_so(token, sheet):
            request.unmet.append(token)
        if token.words and token.tag is not Tag.GENRE:
            sentence.cut(token, *(token.modifiers if token.tag is Tag.VOCALS else ()))


def _refuse(request: BandRequest, token: Token) -> None:
    term = token.term
    if term.tag is Tag.ROLE:
        banned = term.bans.get("instrument", frozenset())
        for part in term.parts:
            request.bans[SLOTS.get(part, part)] |= banned
        return
    if term.tag is Tag.INSTRUMENT:
        request.refused.append(token)
    elif term.tag is Tag.VOCALS:
        request.bans["instrument"].add("choir")
    elif term.tag is Tag.DOUBLING:
        request.asks["double"] = frozenset({"none"})
    elif term.tag in (Tag.PART, Tag.DRUMS) and not (term.asks or term.note):
        idioms = _idioms(token)
        if idioms and token.modifiers[-1].is_negated and term.parts[0] in IDIOM_OF:  # no trap beat
            request.bans[IDIOM_OF[term.parts[0]]] |= idioms
        elif not (request.is_heard(token) and request.wanted & set(term.parts)):
            request.silent.update(term.parts)
    for trait, options in term.bans.items():
        request.bans[trait] |= options


def _ask(request: BandRequest, sentence: Sentence, token: Token) -> None:
    term, level = token.term, token.level
    if term.tag in (Tag.INSTRUMENT, Tag.ROLE):
        request.players.append(token)
    if term.tag is Tag.ENSEMBLE:
        request.ensemble |= term.asks
    elif term.tag in (Tag.SOUND, Tag.WAY, Tag.DRUMS, Tag.ROLE):
        request.asks |= term.asks
    if term.tag not in (Tag.PART, Tag.DRUMS, Tag.WAY, Tag.VOCALS):
        return
    is_mood = level in token.modifiers and term.parts == ("melody",)  # "a soft melody"
    if level and not (is_mood and level.term.number < 0):
        request.mix_db |= dict.fromkeys(term.parts, level.term.number)
    is_only_lowered = level and level.tag is not Tag.LOUD and level.term.number <= 0
    if term.tag is not Tag.VOCALS and not is_only_lowered:
        request.wanted.update(term.parts[:1])  # "backing" alone does not ask for drums
    request.asks |= _borrowed_idiom(request, sentence, token)


def _idioms(token: Token) -> frozenset[str]:
    """Those of the genre just before a part, as in "reggae bassline"."""
    genres = [word for word in token.modifiers[-1:] if word.term.tag is Tag.GENRE]
    return genres[0].term.asks["idiom"] if genres else frozenset()


def _borrowed_idiom(request: BandRequest, sentence: Sentence, token: Token) -> Choices:
    """A part in one genre, under other music. With no other, the genre is left to the director."""
    has_other = bool(request.genres) or sentence.has(Tag.INSTRUMENT, Tag.ROLE, Tag.ENSEMBLE)
    trait = IDIOM_OF.get(token.term.parts[0])
    is_plain = len(token.term.parts) == 1 and trait not in token.term.asks
    return {trait: _idioms(token)} if trait and is_plain and has_other and _idioms(token) else {}


def _settle_silence(request: BandRequest, sentence: Sentence) -> None:
    """Which parts rest, where one wish silences a part and another asks for it."""
    cast = {part for player in request.players for part in player.term.parts}
    own = [token for token in sentence.tokens if not request.is_heard(token)]
    drums = [token for token in own if token.tag is Tag.DRUMS and token.term.asks]
    if any("groove" in token.term.asks or token.replaces for token in drums):
        cast.add("drums")  # "no drums, only congas"
    request.silent -= cast
    # "Karaoke with the tune" has it, and "karaoke of this tune" does not.
    pairs = (match[0] for match in sentence.find("[WITH USE] [PART DRUMS WAY]"))
    kept = {noun.term.parts[0] for word, noun in pairs if word.words in ("with", "keep", "add")}
    for token in own:
        if token.tag is Tag.ENSEMBLE:
            asked = cast | kept | set(request.mix_db) | (request.wanted & {"drums"})
            request.silent |= set(token.term.silent) - asked
            if not token.term.asks:
                sentence.cut(token)
    if request.scope.parts:
        request.wanted |= request.scope.parts
        request.silent |= set(PARTS) - request.scope.parts - cast
    request.wanted -= request.silent
