"""What a style asks for outright, as constraints on the band.

The words are mended (`spelling`), cut into terms (`tokens`, `vocabulary`) and joined into
`phrases`. `levels`, `negations` and `scope` find what is said of each phrase, `request` gathers
that, and `casting` seats the instruments. A genre or a mood stays in the director's `prompt`, and
constrains nothing but this: a genre that has a drummer keeps its drums.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ....leadsheet import PARTS, LeadSheet
from ....types import Style
from ..palette import IDIOM_TRAITS, TRAITS
from .casting import Casting
from .options import MIX_RANGE_DB, read_band, read_mix
from .prompt import band_in_words, director_prompt
from .remarks import spelling_notes, unmet_notes
from .request import BandRequest, keeps_drums, read_request
from .sentence import Sentence
from .spelling import mend
from .suitability import SEATS
from .term import Choices
from .vocabulary import ANY_GROOVE

_LONGEST_TEXT = 2000  # characters; the text encoder reads fewer


@dataclass(frozen=True)
class Wishes:
    """The director fills in whatever these leave open."""

    text: str = ""  # the style's words as the director should read them
    # For any of `TRAITS` and `IDIOM_TRAITS`, the options that may be chosen. No set is empty.
    allowed: Mapping[str, frozenset[str]] = field(default_factory=dict, hash=False)
    silent: frozenset[str] = frozenset()  # those of `PARTS` that do not play
    mix_db: Mapping[str, float] = field(default_factory=dict, hash=False)  # for any of `PARTS`
    notes: tuple[str, ...] = ()  # for the user: what was not understood, or cannot be done
    keeps_drums: bool = False  # the genre has a drummer, and nothing says otherwise

    @property
    def allowed_in_genre(self) -> dict[str, frozenset[str]]:
        """`allowed`, with what goes without saying in the genre."""
        grooves = self.allowed.get("groove", ANY_GROOVE) & ANY_GROOVE
        return {**self.allowed, **({"groove": grooves} if self.keeps_drums and grooves else {})}


def read_wishes(style: Style, sheet: LeadSheet | None = None) -> Wishes:
    """The wishes in a style's words, `band` and `mix`. The options win over the words.

    With the song's `sheet`, a wish for the tempo, key or metre that it has already gets no note.
    """
    band, mix = read_band(style.band), read_mix(style.mix)
    words = "" if style.picture and style.image_weight == 1 else style.text[:_LONGEST_TEXT]
    spelling = mend(words)
    sentence = Sentence(spelling.text)
    request = read_request(sentence, sheet)
    muted = {part for part, value in (*band.items(), *mix.items()) if value is None}
    request.silent = request.silent - set(band) | muted
    request.wanted = (request.wanted | set(band)) - muted
    seats = Casting(request, spelling.text, band).seats
    if request.silent.issuperset(PARTS):
        kept = next((part for part in PARTS if part not in muted), "melody")
        request.silent.remove(kept)
        request.notes.append(f"Leaving out every part cannot be done, so the {kept} part stays.")
    text = director_prompt(sentence, request)
    mix_db = request.mix_db | {part: db for part, db in mix.items() if db is not None}
    notes = spelling_notes(spelling, has_other_style=bool(style.picture or band))
    notes += [*unmet_notes(spelling.text, request.unmet), *request.notes]
    low, high = MIX_RANGE_DB
    return Wishes(
        text if text.strip() or style.picture else band_in_words(band),
        _traits(request, band) | seats,
        frozenset(request.silent),
        {part: min(max(db, low), high) for part, db in mix_db.items() if db},
        tuple(dict.fromkeys(notes)),
        keeps_drums(sentence, request),
    )


def require_band(*styles: Style) -> None:
    """Refuse a `band` or a `mix` that cannot be read."""
    for style in styles:
        read_band(style.band)
        read_mix(style.mix)


def _traits(request: BandRequest, band: Mapping[str, Choices | None]) -> dict[str, frozenset[str]]:
    """What is allowed of every trait but the instruments."""
    allowed = {}
    for trait, options in (TRAITS | IDIOM_TRAITS).items():
        everything = frozenset(options)
        asked = request.asks.get(trait) or request.ensemble.get(trait) or everything
        if trait == "groove" and "drums" in request.wanted:
            asked &= ANY_GROOVE
        own = asked - request.bans[trait] or asked
        for asks in filter(None, band.values()):
            own = own & asks[trait] or asks[trait] if trait in asks else own
        if trait == "groove" and "drums" in request.silent:
            own = frozenset({"none"})
        if trait not in SEATS and own != everything:
            allowed[trait] = own
    return allowed
