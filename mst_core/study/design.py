"""Who rates what, and in which order.

A participant gets a few items, each with every system, so systems are always compared by the same
person on the same material. Participants' items are windows that slide along one shuffled list:
neighbours share items, so agreement can be measured even if only the first few take part.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

Trial = tuple[int, tuple[int, ...]]  # an item, and the one or two results that are shown for it


@dataclass(frozen=True)
class Design:
    seed: int
    planned: int  # this many participants go once through the list of items
    trials: int  # wanted for one participant in one session
    is_pairwise: bool

    def items_each(self, systems: int) -> int:
        """How many items come closest to `trials`, and no more unless one item is already more."""
        return max(1, self.trials // (1 if self.is_pairwise and systems == 2 else systems))

    def choose(self, names: Sequence[str], systems: int, overlap: int) -> list[str]:
        """As many items as can each be given to `overlap` of the planned participants."""
        each = self.items_each(systems)
        # A name has the same place in both sessions, so that they hold the same items if they can.
        shuffled = sorted(names, key=lambda name: self._random("item", name).random())
        return shuffled[: max(each, self.planned * each // overlap)]

    def trials_of(self, number: int, sessions: Sequence[Mapping[int, list[int]]]) -> list[Trial]:
        """The trials of participant `number`, from 1. A session maps each of its items to its results."""
        random, trials = self._random("participant", number), []
        for session in sessions if number % 2 else reversed(sessions):  # each goes first in turn
            items = list(session)
            each = min(len(items), self.items_each(len(session[items[0]])))
            first = (number - 1) * len(items) // self.planned
            own = [items[(first + offset) % len(items)] for offset in range(each)]
            side = random.randrange(2)
            blocks = {
                item: self._block(item, session[item], flip=(side + place) % 2 == 1)
                for place, item in enumerate(own)
            }
            trials += _interleaved(blocks, random)
        return trials

    def _block(self, item: int, results: list[int], flip: bool) -> list[tuple[int, ...]]:
        if not self.is_pairwise:
            return [(result,) for result in results]
        # Neighbours in a ring: each system is once first and once second, and all who get this
        # item get the same pairs.
        ring = results[:] if len(results) == 2 else self._random(item).sample(results, len(results))
        ring = ring[::-1] if flip else ring
        pairs: list[tuple[int, ...]] = list(zip(ring, ring[1:] + ring[:1], strict=True))
        return pairs[:1] if len(ring) == 2 else pairs

    def _random(self, *purpose: object) -> Random:
        return Random(" ".join(map(str, (self.seed, *purpose))))


def _interleaved(blocks: Mapping[int, list[tuple[int, ...]]], random: Random) -> list[Trial]:
    """In rounds that hold each item once, so that no item comes twice running if there are two."""
    trials: list[Trial] = []
    for shown in zip(*(random.sample(b, len(b)) for b in blocks.values()), strict=True):
        turn = random.sample(list(zip(blocks, shown, strict=True)), len(blocks))
        trials += turn[::-1] if trials and turn[0][0] == trials[-1][0] else turn
    return trials
