"""Giving each instrument that is named a part, and ruling out those that are refused."""

from collections.abc import Mapping
from itertools import permutations

from ..palette import INSTRUMENTS
from .instruments import BASSES, DRIVEN_GUITARS, GUITARS, KEYBOARDS, MONOPHONIC
from .options import SLOTS
from .remarks import quoted
from .request import Request
from .term import Choices, Tag, Term
from .tokens import Token

Seats = dict[str, frozenset[str]]  # the instruments that each of `SEATS` may hold
SEATS = (*SLOTS.values(), "double")
_PART_OF = {seat: part for part, seat in SLOTS.items()} | {"double": "melody"}
_SUSTAINED = ("strings", "synth pad", "choir", "brass")
# How ill each kind of instrument suits the lead, the chords, the bass and the double.
_COSTS = {
    "bass": (6, 9, 0, 8),
    "tuba": (2, 6, 0, 5),
    "cello": (0.4, 3, 1.5, 4),
    "one note": (0, 4, 8, 3),
    "section": (1, 2, 8, 3),
    "sustained": (2, 0, 6, 3),
    "rhythm": (1, 0.5, 6, 4),
    "colour": (0.5, 1, 7, 3),
}
_LEFT_OUT, _LEFT_OUT_IF_HEARD = 20.0, 2.5
_MOST_PLAYERS = 7


class Casting:
    """Fills `seats` from a request, and adds to its silent parts, its mix and its notes."""

    def __init__(self, request: Request, text: str, band: Mapping[str, Choices | None]) -> None:
        self._request, self._text = request, text
        self.seats: Seats = {
            seat: options
            for asks in band.values()
            for seat, options in (asks or {}).items()
            if seat in SEATS
        }
        self._set_by_band = set(self.seats)
        self._options = {player: self._choices(player) for player in request.players}
        players = [player for player in request.players if self._options[player]]
        unplaced = [player for player in players if not self._place(player)]
        self._assign(self._distinct(unplaced))
        self._fill(players)
        for player in players:
            self._set_level(player)
        for seat in SEATS:
            self._restrict(seat)

    def _quote(self, player: Token) -> str:
        return quoted(self._text[player.start : player.end])

    def _is_heard(self, player: Token) -> bool:
        return player.start >= self._request.heard_from

    def _choices(self, player: Token) -> tuple[str, ...]:
        """What may play for it. "No guitars but an acoustic one" spares that one."""
        request, options = self._request, player.term.instruments
        if player.words.startswith("electric guitar") and self._usual() & set(DRIVEN_GUITARS):
            options += DRIVEN_GUITARS
        banned, only = request.bans["instrument"], request.asks.get("instrument", INSTRUMENTS)
        spared = tuple(name for name in options if name not in banned and name in only)
        is_whole = request.scope.is_closed or request.scope.parts
        if self._is_heard(player):
            return () if is_whole else spared
        if spared:
            if player.term.is_stand_in:
                request.notes.append(
                    f"The starter has no {player.words}, so {spared[0]} stands in for it."
                )
            return spared
        is_refused = any(one.term.instruments == options for one in request.refused)
        if is_refused and player.term.tag is not Tag.ROLE:
            request.notes.append(
                f"{self._quote(player)} is both asked for and refused, so it rests."
            )
            return ()
        return options

    def _usual(self, *seats: str) -> set[str]:
        """What the genres that are named would have there."""
        asks = [genre.term.asks for genre in self._request.genres]
        return {name for own in asks for seat in seats or SEATS for name in own.get(seat, ())}

    def _is_free(self, seat: str) -> bool:
        is_refused = seat == "double" and self._request.asks.get(seat) == {"none"}
        return not (seat in self.seats or is_refused or _PART_OF[seat] in self._request.silent)

    def _place(self, player: Token) -> bool:
        """Seat it where it was asked for. False if it was given no part, or that is taken."""
        seats = [SLOTS.get(part, part) for part in player.term.parts]
        free = [seat for seat in seats if self._is_free(seat)]
        self.seats |= dict.fromkeys(free, self._one_or_any(player))
        return bool(free or self._set_by_band.intersection(seats))

    def _one_or_any(self, player: Token) -> frozenset[str]:
        """One player who has several parts needs one instrument, such as one kind of guitar."""
        options, scope = self._options[player], self._request.scope
        has_several = scope.is_closed or player in scope.everywhere or player.term.parts[1:]
        if player.term.is_section or not has_several:
            return frozenset(options)
        return frozenset([name for name in options if name in self._usual()][:1] or options[:1])

    def _distinct(self, players: list[Token]) -> list[Token]:
        """Without those that are only named again, or more loosely."""
        kept: list[Token] = []
        for player in sorted(players, key=lambda player: len(self._options[player])):
            own = set(self._options[player])
            same = [one for one in kept if own.issuperset(self._options[one])]
            for one in same:
                one.leans_to = one.leans_to or player.leans_to
            if not (same or any(own.issuperset(seated) for seated in self.seats.values())):
                kept.append(player)
        return sorted(kept, key=lambda player: player.start)

    def _assign(self, players: list[Token]) -> None:
        """The seating in which all are heard, and each suits its part best."""
        request = self._request
        players = [one for one in players if one not in request.scope.everywhere[:1]]
        free, tried = [seat for seat in SEATS if self._is_free(seat)], players[:_MOST_PLAYERS]
        costs = {(one, seat): self._cost(one, seat, tried) for one in tried for seat in free}

        def total(seated: tuple[Token | None, ...]) -> float:
            left = [one for one in tried if one not in seated]
            return sum(
                costs[one, seat] for one, seat in zip(seated, free, strict=True) if one
            ) + sum(_LEFT_OUT_IF_HEARD if self._is_heard(one) else _LEFT_OUT for one in left)

        best = min(permutations([*tried, *[None] * len(free)], len(free)), key=total)
        for player, seat in zip(best, free, strict=True):
            if player:
                own = self._one_or_any(player)
                self.seats[seat] = own - request.bans[seat] or own
        request.notes += [
            f"No part is left for {self._quote(one)}, so it cannot be heard."
            for one in players
            if one not in best and not self._is_heard(one)
        ]

    def _cost(self, player: Token, seat: str, players: list[Token]) -> float:
        request, options = self._request, set(self._options[player])
        if options <= request.bans[seat]:
            return 2 * _LEFT_OUT
        cost = self._fit(player.term, seat)
        if player.replaces and player.replaces.instruments:
            cost = self._fit(player.replaces, seat) + cost / 4
        is_first = player is players[0] and not (request.genres or request.ensemble)
        is_in_genre = any(
            abs(g.end - player.start) == 1 or abs(player.end - g.start) == 1 for g in request.genres
        )
        if seat == "lead" and _kind(player.term) in ("rhythm", "colour"):
            cost -= 2.5 if is_in_genre else 1.0 if is_first else 0
        if request.scope.is_closed:  # the tune needs a player first, and each should have a part
            is_alone = len(players) == 1 and not (request.wanted and _kind(player.term) == "bass")
            cost -= (7 if is_alone else 3) * (seat == "lead")
            is_anothers = seat != "chords" and _PART_OF[seat] in request.scope.named_parts
            cost += 2 * (seat == "double") + 10 * is_anothers
        if player.level and player.level.tag is not Tag.LOUD:
            cost += 4 * (seat == "double") + 0.75 * (
                seat == "lead" and player.level.term.number < 0
            )
        cost -= 8 * (seat == SLOTS.get(player.leans_to, player.leans_to))
        cost -= 3 * bool(options & request.ensemble.get(seat, frozenset()))
        return cost + 0.01 * players.index(player) * (len(SEATS) - SEATS.index(seat))

    def _fit(self, term: Term, seat: str) -> float:
        lowest = INSTRUMENTS[term.instruments[0]].low
        is_usual = bool(self._usual(seat).intersection(term.instruments))
        return (
            _COSTS[_kind(term)][SEATS.index(seat)]
            - 1.5 * is_usual
            + (seat == "bass") * lowest / 100
        )

    def _fill(self, players: list[Token]) -> None:
        """The parts that are left, where no other instrument may come in."""
        request, scope = self._request, self._request.scope
        everywhere = [one for one in scope.everywhere if one in players]
        if not (scope.is_closed or everywhere):
            return
        able = everywhere or [one for one in players if _plays_chords(one)]
        if "double" not in self.seats:
            self.seats["double"] = frozenset({"none"})
        for part, seat in SLOTS.items():
            if not self._is_free(seat):
                continue
            if part == "bass" and part in scope.named_parts:
                self.seats[seat] = frozenset(BASSES) - request.bans["instrument"] or frozenset(
                    BASSES
                )
            elif able and not (part == "melody" and part in scope.named_parts):
                self.seats[seat] = self._one_or_any(
                    min(able, key=lambda one: self._fit(one.term, seat))
                )
            elif part not in request.wanted:
                request.silent.add(part)
        if scope.is_closed and "drums" not in request.wanted:
            request.silent.add("drums")

    def _set_level(self, player: Token) -> None:
        """ "Soft piano" on the tune is a mood; on the chords it is also a level."""
        if not player.level:
            return
        own = set(self._options[player])
        seats = [SLOTS.get(part, part) for part in player.term.parts] or [
            seat for seat, seated in self.seats.items() if seated <= own
        ]
        is_mood = player.level.tag is Tag.LOUD and player.level in player.modifiers
        if not (is_mood and "lead" in seats):
            parts = [_PART_OF[seat] for seat in seats if seat != "double"]
            self._request.mix_db |= dict.fromkeys(parts, player.level.term.number)

    def _restrict(self, seat: str) -> None:
        """A seat that nobody was named for takes the ensemble's player, or any that is not refused."""
        request = self._request
        if seat in self.seats:
            return
        none = {"none"} if seat == "double" else set()
        everything = frozenset(INSTRUMENTS) | none
        allowed = request.asks.get("instrument", everything) | none
        allowed = (allowed - request.bans["instrument"] - request.bans[seat]) or everything
        own = request.asks.get(seat) or request.ensemble.get(seat, everything)
        if (chosen := own & allowed or allowed) != everything:
            self.seats[seat] = chosen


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


def _plays_chords(player: Token) -> bool:
    return player.term.is_section or player.term.instruments[0] not in MONOPHONIC
