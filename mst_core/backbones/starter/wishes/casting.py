"""Giving each instrument that is named a seat, and ruling out those that are refused."""

from collections.abc import Mapping
from itertools import permutations

from ..palette import INSTRUMENTS
from .instruments import BASSES, DRIVEN_GUITARS, MONOPHONIC
from .options import SLOTS
from .remarks import quoted
from .request import BandRequest
from .suitability import PART_OF, SEATS, seat_cost, usual_cost
from .term import Choices, Tag
from .tokens import Token

# What it costs to give an instrument no seat: one that is asked for, one that `band` has left only
# an odd seat for, and one that was merely heard in a style recording.
_LEFT_OUT, _LEFT_OUT_BY_BAND, _LEFT_OUT_IF_HEARD = 20.0, 5.0, 2.5
_MOST_PLAYERS = 7
_NO_DOUBLE = frozenset({"none"})


class Casting:
    """`seats` holds the instruments that each of `SEATS` may have, unless that is any.

    Making one adds to the request's silent parts, its mix and its notes.
    """

    def __init__(self, request: BandRequest, text: str, band: Mapping[str, Choices | None]) -> None:
        self._request, self._text = request, text
        set_by_band = (asks.items() for asks in band.values() if asks)
        self.seats = {seat: own for asks in set_by_band for seat, own in asks if seat in SEATS}
        self._set_by_band = set(self.seats)
        self._options = {player: self._choices(player) for player in request.players}
        players = [player for player in request.players if self._options[player]]
        self._assign(self._distinct([player for player in players if not self._place(player)]))
        self._fill(players)
        for player in players:
            self._set_level(player)
        for seat in SEATS:
            self._restrict(seat)

    def _choices(self, player: Token) -> tuple[str, ...]:
        """What may play for it. "No guitars but an acoustic one" spares that one."""
        request, options = self._request, player.term.instruments
        if player.words.startswith("electric guitar") and request.usual() & set(DRIVEN_GUITARS):
            options += DRIVEN_GUITARS
        only = request.asks.get("instrument", INSTRUMENTS)
        spared = tuple(n for n in options if n in only and n not in request.bans["instrument"])
        if request.is_heard(player):
            return () if request.scope.is_closed or request.scope.parts else spared
        is_refused = any(one.term.instruments == player.term.instruments for one in request.refused)
        if is_refused and not spared and player.tag is not Tag.ROLE:
            request.notes.append(f"{self._quote(player)} is both asked for and refused; it rests.")
            return ()
        if player.term.is_stand_in:
            request.notes.append(f"The starter has no {player.words}, and uses {options[0]}.")
        return spared or options

    def _place(self, player: Token) -> bool:
        """Seat it where it was asked for. False if it was given no part, or that is taken."""
        seats = [SLOTS.get(part, part) for part in player.term.parts]
        free = [seat for seat in seats if self._is_free(seat)]
        self.seats |= dict.fromkeys(free, self._one_or_any(player))
        return bool(free or self._set_by_band.intersection(seats))

    def _distinct(self, players: list[Token]) -> list[Token]:
        """Without those that are only named again, or more loosely."""
        kept: list[Token] = []
        for player in sorted(players, key=lambda player: len(self._options[player])):
            own = set(self._options[player])
            same = [one for one in kept if own.issuperset(self._options[one])]
            for one in same:
                one.leans_to = one.leans_to or player.leans_to
            is_seated = any(own.issuperset(seated) for seated in self.seats.values())
            if not (same or is_seated or player in self._request.scope.everywhere[:1]):
                kept.append(player)
        return sorted(kept, key=lambda player: player.start)

    def _assign(self, players: list[Token]) -> None:
        """The seating in which the most are heard, and each suits its part best."""
        request, tried = self._request, players[:_MOST_PLAYERS]
        free = [seat for seat in SEATS if self._is_free(seat)]
        gains = {(one, seat): self._gain(tried, one, seat) for one in tried for seat in free}
        seatings = (
            [pair for pair in zip(seated, free, strict=True) if pair in gains]
            for seated in permutations([*tried, *[None] * len(free)], len(free))
        )
        best = dict(max(seatings, key=lambda seating: sum(map(gains.__getitem__, seating))))
        for player in players:
            if seat := best.get(player):
                own = self._one_or_any(player)
                self.seats[seat] = own - request.bans[seat] or own
            elif not request.is_heard(player):
                request.notes.append(f"Cannot be done: {self._quote(player)}, as no part is free.")

    def _gain(self, players: list[Token], player: Token, seat: str) -> float:
        if self._request.bans[seat].issuperset(self._options[player]):
            return -1.0
        left_out = _LEFT_OUT_BY_BAND if self._set_by_band else _LEFT_OUT
        left_out = _LEFT_OUT_IF_HEARD if self._request.is_heard(player) else left_out
        return left_out - seat_cost(self._request, players, player, seat)

    def _fill(self, players: list[Token]) -> None:
        """The seats that are left, where no other instrument may come in."""
        request, scope = self._request, self._request.scope
        everywhere = [one for one in scope.everywhere if one in players]
        if not (scope.is_closed or everywhere):
            return
        able = everywhere or [one for one in players if _plays_chords(one)]
        self.seats.setdefault("double", _NO_DOUBLE)
        for seat in filter(self._is_free, SEATS):
            is_anothers = seat != "chords" and PART_OF[seat] in scope.named_parts
            if is_anothers and seat == "bass":
                request.asks[seat] = frozenset(BASSES)
            elif able and not is_anothers:
                best = min(able, key=lambda one: usual_cost(request, one.term, seat))
                self.seats[seat] = self._one_or_any(best)
            elif PART_OF[seat] not in request.wanted:
                request.silent.add(PART_OF[seat])
        if scope.is_closed and "drums" not in request.wanted:
            request.silent.add("drums")

    def _set_level(self, player: Token) -> None:
        """A soft piano by itself or on the tune is a mood. Behind others, it is also a level."""
        if not player.level:
            return
        own = set(self._options[player])
        seats = [SLOTS.get(part, part) for part in player.term.parts]
        seats = seats or [seat for seat, seated in self.seats.items() if seated <= own]
        is_in_front = "lead" in seats or not (self._request.genres or self._request.players[1:])
        if not (player.level in player.modifiers and is_in_front):
            parts = [PART_OF[seat] for seat in seats if seat != "double"]
            self._request.mix_db |= dict.fromkeys(parts, player.level.term.number)

    def _restrict(self, seat: str) -> None:
        """A seat that nobody was named for takes the ensemble's player, or any not refused."""
        request = self._request
        none = _NO_DOUBLE if seat == "double" else frozenset()
        everything = frozenset(INSTRUMENTS) | none
        allowed = request.asks.get("instrument", everything) | none
        allowed = (allowed - request.bans["instrument"] - request.bans[seat]) or everything
        own = request.asks.get(seat) or request.ensemble.get(seat, everything)
        if (chosen := own & allowed or allowed) != everything:
            self.seats.setdefault(seat, chosen)

    def _is_free(self, seat: str) -> bool:
        is_refused = self._request.asks.get(seat) == _NO_DOUBLE
        return not (seat in self.seats or is_refused or PART_OF[seat] in self._request.silent)

    def _one_or_any(self, player: Token) -> frozenset[str]:
        """One player who has several parts needs one instrument, such as one kind of guitar."""
        options, scope = self._options[player], self._request.scope
        has_several = scope.is_closed or player in scope.everywhere or player.term.parts[1:]
        if player.term.is_section or not has_several:
            return frozenset(options)
        usual = [name for name in options if name in self._request.usual()]
        return frozenset((usual or options)[:1])

    def _quote(self, player: Token) -> str:
        return quoted(self._text[player.start : player.end])


def _plays_chords(player: Token) -> bool:
    return player.term.is_section or player.term.instruments[0] not in MONOPHONIC
