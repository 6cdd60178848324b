"""The cost of giving an instrument each part in the band. The figures are model-labelled."""

from ..palette import INSTRUMENTS
from .instruments import BASSES, GUITARS, KEYBOARDS, MONOPHONIC
from .options import SLOTS
from .request import BandRequest
from .term import Tag, Term
from .tokens import Token

SEATS = (*SLOTS.values(), "double")
PART_OF = {seat: part for part, seat in SLOTS.items()} | {"double": "melody"}
_SUSTAINED = ("strings", "synth pad", "choir", "brass")
# For each kind of instrument, in each of `SEATS`.
_COSTS = {
    "bass": (6, 9, 0, 8),
    "tuba": (2, 6, 0, 5),
    "cello": (0.4, 3, 1.5, 4),
    "one note": (0, 4, 12, 3),
    "section": (1, 2, 10, 3),
    "sustained": (2, 0, 6, 3),
    "rhythm": (1, 0.5, 6, 4),
    "colour": (0.5, 1, 7, 3),
}


def seat_cost(request: BandRequest, players: list[Token], player: Token, seat: str) -> float:
    """The cost of `player` in `seat`. It is one of the `players` that have no seat yet."""
    cost = usual_cost(request, player.term, seat)
    if player.replaces and player.replaces.instruments:
        cost = usual_cost(request, player.replaces, seat) + cost / 4
    if seat == SLOTS.get(player.leans_to, player.leans_to):
        cost -= 8
    if request.ensemble.get(seat, frozenset()).intersection(player.term.instruments):
        cost -= 3
    if seat == "lead":
        cost -= _claim_to_lead(request, players, player)
    if seat == "double" and (request.scope.is_closed or player.level):
        cost += 3  # a duet has two parts, and a double has no level of its own
    if seat != "chords" and PART_OF[seat] in request.scope.named_parts:
        cost += 10  # in "only piano and bass", the bass is another player's
    return cost + players.index(player) * (len(SEATS) - SEATS.index(seat)) / 100


def usual_cost(request: BandRequest, term: Term, seat: str) -> float:
    """An instrument's cost in `seat`, by its kind, its range, and its place in the named genres."""
    cost = _COSTS[_kind(term)][SEATS.index(seat)]
    if request.usual(seat).intersection(term.instruments):
        cost -= 1.5
    return cost + (seat == "bass") * INSTRUMENTS[term.instruments[0]].low / 100


def _claim_to_lead(request: BandRequest, players: list[Token], player: Token) -> float:
    kind, claim = _kind(player.term), 0.0
    if kind in ("rhythm", "colour"):
        gaps = (max(g.start - player.end, player.start - g.end) for g in request.genres)
        if 1 in gaps:  # "jazz piano", "piano ballad"
            claim += 2.5
        elif player is players[0] and not (request.genres or request.ensemble):
            claim += 1
    if request.scope.is_closed:  # the tune needs a player before the other parts do
        is_alone = len(players) == 1 and not (request.wanted and kind == "bass")
        claim += 7 if is_alone else 3
    if player.level and player.level.tag is not Tag.LOUD and player.level.term.number < 0:
        claim -= 0.75
    return claim


def _kind(term: Term) -> str:
    usual = term.instruments[0]
    if usual in BASSES:
        return "bass"
    if usual in ("tuba", "cello"):
        return usual
    if usual in MONOPHONIC:
        return "section" if term.is_section else "one note"
    if usual in _SUSTAINED:
        return "sustained"
    return "rhythm" if usual in (*KEYBOARDS, *GUITARS, "harp") else "colour"
