"""The words that are left for the director, once the wishes have been read."""

from collections.abc import Mapping

from .instruments import BASSES
from .options import IDIOM_OF, SLOTS
from .request import BandRequest
from .sentence import Sentence
from .term import Choices, Tag
from .tokens import Token

_GUITAR_WAYS = frozenset({"strumming", "picking", "rock"})  # these also tell of an instrument


def director_prompt(sentence: Sentence, request: BandRequest) -> str:
    """The director's text. Beside a genre, it lacks any wish for one part, which would sway all.

    Given "rock, tuba on bass", the director would drop the drums and give the tune to a bass.
    """
    has_genre = bool(request.genres or request.ensemble)
    for token in sentence.tokens:
        holds_genre = any(token.start <= genre.start < token.end for genre in request.genres)
        if has_genre and not holds_genre and _is_about_one_part(token):
            sentence.cut(token)
        elif token.term.is_stand_in and token.tag is Tag.INSTRUMENT:
            sentence.cut(token, put=token.term.instruments[0])
        if has_genre and token.tag in (Tag.PART, Tag.DRUMS) and token.modifiers:
            if token.level and token.level in token.modifiers and not token.term.asks:
                sentence.cut(token.level, token)  # "quiet drums" are the same drums, turned down
            genre, trait = token.modifiers[-1], IDIOM_OF.get(token.term.parts[0], "")
            if genre.tag is Tag.GENRE and request.asks.get(trait) == genre.term.asks["idiom"]:
                sentence.cut(genre)  # "pop with a reggae bassline" is still pop
    return sentence.remainder()


def band_in_words(band: Mapping[str, Choices | None]) -> str:
    """For a `band` with no words, so that the parts which it leaves open suit those that it sets."""
    named = (asks.get(SLOTS.get(part, ""), ()) for part, asks in band.items() if asks)
    return ", ".join(dict.fromkeys(min(options) for options in named if options))


def _is_about_one_part(token: Token) -> bool:
    term = token.term
    if token.tag is Tag.WAY:
        return _GUITAR_WAYS.isdisjoint(term.asks.get("chord_idiom", ()))
    if token.tag is Tag.INSTRUMENT:
        return term.instruments[0] in BASSES
    return token.tag is Tag.ROLE or (token.tag is Tag.PART and term.parts == ("bass",))
