"""From ratings to tables: means, tests and agreement.

One person's ratings are not independent, so tests and intervals take one mean from each rater.
A choice counts as two ratings, 1 for the system that won and 0 for the other, or 0.5 for each.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations, product
from statistics import fmean, stdev
from typing import Any

from ..errors import require_choice
from ..types import Score
from .questionnaire import LEVELS, Question
from .statistics import bonferroni, cohens_d, krippendorff_alpha, margin, wilcoxon
from .store import Rating

Row = dict[str, Any]  # None is undefined, and `note` then says why
Cell = dict[int, dict[Hashable, float]]  # by rater, then by what was rated
_SIGNIFICANT = 0.05


def analyse(
    ratings: Sequence[Rating],
    questions: Sequence[Question],
    systems: Mapping[str, Sequence[str]],
    against: str | None = None,
) -> dict[str, list[Row]]:
    """The tables by name. `systems` are each session's; with `against`, only it is compared."""
    if against is not None:
        named = dict.fromkeys(system for names in systems.values() for system in names)
        require_choice("against", against, named)
    cells: dict[tuple[str, str, str], Cell] = defaultdict(dict)
    for rating in ratings:
        for system, value in _credits(rating).items():
            cell = cells[rating.session, rating.question, system]
            cell.setdefault(rating.rater, {})[_unit(rating)] = value
    means, tests, sessions = [], [], []
    for session, question in product(systems, questions):
        where = {"session": session, "question": question.name}
        own = {system: cells[session, question.name, system] for system in systems[session]}
        scale = {"low": question.low, "high": question.high}
        means += [where | {"system": name} | scale | _mean(cell) for name, cell in own.items()]
        for pair in combinations(own, 2):
            system, other = pair[::-1] if pair[1] == against else pair
            if against in (None, system):
                contrast = _contrast(own[system], own[other], on_shared=True)
                tests.append(where | {"system": system, "other": other} | contrast)
    for (other, session), question in product(combinations(systems, 2), questions):
        for system in filter(systems[other].__contains__, systems[session]):
            first, second = (cells[name, question.name, system] for name in (session, other))
            where = {"system": system, "question": question.name, "session": session}
            sessions.append(where | {"other": other} | _contrast(first, second, on_shared=False))
    return {
        "means": means,
        "tests": _corrected(tests),
        "sessions": _corrected(sessions),
        "agreement": [_agreement(ratings, question) for question in questions],
    }


def _credits(rating: Rating) -> dict[str, float]:
    if rating.other is None:
        return {rating.system: rating.value}
    return {rating.system: rating.value, rating.other: 1 - rating.value}


def _unit(rating: Rating) -> Hashable:
    """What the systems that are compared have in common: the item, and in a choice the pair."""
    return rating.item if rating.other is None else (rating.item, *sorted(_credits(rating)))


def _columns(*scores: Score) -> Row:
    notes = dict.fromkeys(score.note for score in scores if score.note)
    return {score.name: score.value for score in scores} | {"note": " ".join(notes)}


def _mean(cell: Cell) -> Row:
    values = [value for rated in cell.values() for value in rated.values()]
    means = [fmean(rated.values()) for rated in cell.values()]
    counts = {"raters": len(means), "ratings": len(values)}
    if not values:
        unrated = (Score(name, None, "Nobody has rated it.") for name in ("mean", "sd", "margin"))
        return counts | _columns(*unrated)
    deviation = (
        Score("sd", stdev(values))
        if len(values) > 1
        else Score("sd", None, "A deviation needs two ratings.")
    )
    return counts | _columns(Score("mean", fmean(means)), deviation, margin(means))


def _contrast(one: Cell, another: Cell, *, on_shared: bool) -> Row:
    """`on_shared` leaves out what a rater who stopped early has rated for only one of the two."""
    first, second = [], []
    for rater in filter(another.__contains__, one):
        mine, theirs = one[rater], another[rater]
        if on_shared:
            mine = {unit: value for unit, value in mine.items() if unit in theirs}
            theirs = {unit: theirs[unit] for unit in mine}
        if mine:
            first.append(fmean(mine.values()))
            second.append(fmean(theirs.values()))
    difference = Score("difference", fmean(first) - fmean(second) if first else None)
    return {"raters": len(first)} | _columns(
        difference, *cohens_d(first, second), wilcoxon(first, second)
    )


def _corrected(rows: list[Row]) -> list[Row]:
    """Every planned test counts, even one with no result, so the data never loosen the bar."""
    for row in rows:
        p, note = row["p"], row.pop("note")
        if p is not None and bonferroni(2 * 0.5 ** row["raters"], len(rows)) > _SIGNIFICANT:
            note = f"{note} Too few raters to get under {_SIGNIFICANT}, whatever they say.".strip()
        corrected = None if p is None else bonferroni(p, len(rows))
        row |= {"tests": len(rows), "p_bonferroni": corrected, "note": note}
    return rows


def _agreement(ratings: Sequence[Rating], question: Question) -> Row:
    units = defaultdict(list)
    for rating in ratings:
        if rating.question == question.name:
            system, value = min(_credits(rating).items())  # on whichever side it was shown
            units[rating.session, _unit(rating), system].append(value)
    level = LEVELS[question.kind]
    alpha = krippendorff_alpha(units.values(), level)
    return {"question": question.name, "level": level, "units": alpha.size} | _columns(alpha)
