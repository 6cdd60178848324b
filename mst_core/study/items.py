"""The table of results to be rated."""

import filecmp
import logging
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ..data.table import read_table
from ..errors import MSTError, bare_name
from ..files import open_input
from ..paths import find_path
from .questionnaire import PROMPTS, Questionnaire

SESSIONS = TEXT, TEXT_AND_PICTURE = "text", "text+picture"
_MAX_SYSTEMS = 100
_MAX_CHARACTERS = 5000
_ALIASES = {"system": ("method",), "text": ("prompt", "caption"), "image": ("picture",)}


@dataclass
class StudyItem:
    """One task, and each system's result for it. It holds only the prompts that are shown."""

    name: str
    session: str
    prompts: dict[str, str] = field(default_factory=dict)  # the text, and paths
    results: dict[str, Path] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)  # of each system's row


def read_items(table: Path, questionnaire: Questionnaire) -> dict[str, list[StudyItem]]:
    """For each session, the items that have a result from every one of its systems."""
    rows = read_table(table, ("item", "system", "result"), ("session", *PROMPTS), _ALIASES)
    rows = {line: _as_meant(row) for line, row in rows.items()}
    pictured = {row.get("item") for row in rows.values() if "image" in row}
    sessions: dict[str, dict[str, StudyItem]] = defaultdict(dict)
    for line, row in rows.items():
        try:
            if missing := [name for name in ("item", "system", "result") if name not in row]:
                raise MSTError(f"The {missing[0]} is missing.")
            usual = TEXT_AND_PICTURE if row["item"] in pictured else TEXT
            session = _session(row.get("session", usual))
            item = sessions[session].setdefault(row["item"], StudyItem(row["item"], session))
            _add(item, row, table.parent, questionnaire)
            item.lines[row["system"]] = line
        except MSTError as error:
            raise MSTError(f"Line {line} of {bare_name(table)}: {error}") from error
    return {
        session: _usable([*sessions[session].values()], table, questionnaire)
        for session in SESSIONS
        if session in sessions
    }


def _as_meant(row: dict[str, str]) -> dict[str, str]:
    """With accents spelt one way."""
    return {name: unicodedata.normalize("NFC", cell) for name, cell in row.items()}


def _session(typed: str) -> str:
    words = set(re.findall(r"[a-z]+", typed.lower())) - {"and", "only"}
    if words == {"text"}:
        return TEXT
    if words in ({"text", "picture"}, {"text", "image"}):
        return TEXT_AND_PICTURE
    raise MSTError(f"The session must be {' or '.join(SESSIONS)}, but it is {typed!r}.")


def _shown(questionnaire: Questionnaire, session: str) -> list[str]:
    return [prompt for prompt in questionnaire.show if (prompt, session) != ("image", TEXT)]


def _add(item: StudyItem, row: dict[str, str], folder: Path, questionnaire: Questionnaire) -> None:
    if (system := row["system"]) in item.results:
        raise MSTError(
            f"Line {item.lines[system]} already gives the result of {system!r} for {item.name!r}."
        )
    if len(row.get("text", "")) > _MAX_CHARACTERS:
        raise MSTError(f"The text is longer than the limit of {_MAX_CHARACTERS:,} characters.")
    item.results[system] = _file(row["result"], folder)
    for prompt in filter(row.__contains__, _shown(questionnaire, item.session)):
        given = row[prompt] if prompt == "text" else str(_file(row[prompt], folder))
        first = item.prompts.setdefault(prompt, given)
        if prompt == "text":
            is_same = first.split() == given.split()
        else:
            is_same = first == given or filecmp.cmp(first, given, shallow=False)
        if not is_same:
            raise MSTError(
                f"The {prompt} differs from that of an earlier row of {item.name!r}, "
                "which would give the system away; make them the same."
            )


def _file(typed: str, folder: Path) -> Path:
    path = find_path(typed, folder)
    open_input(path).close()
    return path


def _usable(items: list[StudyItem], table: Path, questionnaire: Questionnaire) -> list[StudyItem]:
    session = items[0].session
    systems = list(dict.fromkeys(system for item in items for system in item.results))
    if len(systems) > _MAX_SYSTEMS:
        raise MSTError(
            f"{bare_name(table)} names {len(systems)} systems, over the limit of {_MAX_SYSTEMS}; "
            "use the same names for every item, such as 1, 2 and 3."
        )
    if questionnaire.is_pairwise and len(systems) < 2:
        raise MSTError(
            f"A choice needs two systems, but {bare_name(table)} has only {systems[0]!r}."
        )
    shown = _shown(questionnaire, session)
    for item in items:
        for prompt in shown:
            is_needed = prompt in questionnaire.need or prompt == "image"
            has_stand_in = prompt == "text" and "image" in item.prompts
            if is_needed and prompt not in item.prompts and not has_stand_in:
                raise MSTError(
                    f"Line {min(item.lines.values())} of {bare_name(table)}: {item.name!r} has no {prompt}, "
                    f"which these questions need in the {session} session."
                )
    whole = [item for item in items if len(item.results) == len(systems)]
    if lacking := [item for item in items if len(item.results) < len(systems)]:
        absent = next(system for system in systems if system not in lacking[0].results)
        example = f"{lacking[0].name!r} has no result from {absent!r}"
        if len(lacking) > len(whole):  # more likely a misspelt name than a few failed runs
            raise MSTError(
                f"Most items of the {session} session of {bare_name(table)} lack a system ({example}); "
                "give every item the same systems, spelt the same way."
            )
        logging.getLogger(__name__).warning(
            "%d item(s) of the %s session lack a system and are left out: %s.",
            *(len(lacking), session, example),
        )
    return whole
