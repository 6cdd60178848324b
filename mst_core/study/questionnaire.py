"""What a study shows and asks, read from a YAML file."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ..data.table import read_text
from ..errors import MSTError, bare_name, require_choice, require_range

VERSION = 1
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("questions/*.yaml"))}
PROMPTS = ("text", "image", "source")
LEVELS = {"slider": "interval", "likert": "ordinal", "choice": "nominal"}  # of measurement
MAX_TRIALS = 1000
_MAX_CHARACTERS = 50_000
_MAX_QUESTIONS = 20
_MAX_STEPS = {"slider": 1000, "likert": 20}


@dataclass(frozen=True)
class Question:
    """One rating. A `choice` between two results is 1 for the first, 0 for the second, or 0.5."""

    name: str
    title: str
    ask: str
    kind: str
    low: float = 0
    high: float = 1
    step: float = 0.5
    ends: tuple[str, ...] = ()

    def allows(self, value: object) -> bool:
        """Whether `value` is a point of the scale."""
        if isinstance(value, bool) or not isinstance(value, int | float):
            return False
        return self.low <= value <= self.high and _is_whole((value - self.low) / self.step)


@dataclass(frozen=True)
class Questionnaire:
    """`show` names the prompts that a trial shows if its item has them; it must have `need`."""

    title: str
    instructions: str
    result: str  # audio or picture
    show: tuple[str, ...]
    need: tuple[str, ...]
    trials: int  # for one participant, in one session
    questions: tuple[Question, ...]

    @property
    def is_pairwise(self) -> bool:
        return self.questions[0].kind == "choice"


def read_questions(name: str | Path) -> str:
    """The text of a shipped questionnaire, or of the user's own file."""
    if name not in SHIPPED and not Path(name).exists():
        raise MSTError(
            f"The questions {bare_name(name)} are not a file, nor one of {', '.join(SHIPPED)}."
        )
    return read_text(SHIPPED.get(str(name), Path(name)))


def parse_questionnaire(text: str, name: object) -> Questionnaire:
    """`name` says where the text is from, for errors."""
    if len(text) > _MAX_CHARACTERS:
        raise MSTError(f"{name} is longer than the limit of {_MAX_CHARACTERS:,} characters.")
    try:
        return _questionnaire(yaml.load(text, _Loader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}" if mark else "it"
        raise MSTError(
            f"{name} is not YAML: {where} cannot be read; indent with spaces, and put quotes around text with a colon."
        ) from error
    except MSTError as error:
        raise MSTError(f"In {name}, {error}") from error


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, so that a label `no` stays a word, and builds no objects."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise MSTError(f"line {key.start_mark.line + 1} sets {key.value} a second time.")
            seen.add(key.value)
        return mapping


def _questionnaire(found: Any) -> Questionnaire:
    if not isinstance(found, dict) or "version" not in found:
        raise MSTError("there is no `version: 1`; `mst study questions` prints a file to copy.")
    if (version := _number(found["version"], "version")) != VERSION:
        raise MSTError(f"the version is {version:g}, but this release reads {VERSION}; update it.")
    _require_keys(
        found,
        "the file",
        ("version", "title", "result", "questions"),
        ("instructions", "show", "need", "trials"),
    )
    result = _text(found["result"], "result").lower()
    require_choice("result", result, ("audio", "picture"))
    show, need = _texts(found.get("show", [*PROMPTS]), "show"), _texts(found.get("need"), "need")
    for prompt in show:
        require_choice("show", prompt, PROMPTS)
    if hidden := [prompt for prompt in need if prompt not in show]:
        raise MSTError(f"need names {hidden[0]!r}, which show does not.")
    trials = _number(found.get("trials", "20"), "trials")
    require_range("trials", trials, 1, MAX_TRIALS)
    listed = found["questions"]
    if not isinstance(listed, list) or not 1 <= len(listed) <= _MAX_QUESTIONS:
        raise MSTError(f"questions must be a list of 1 to {_MAX_QUESTIONS}.")
    questions = tuple(_question(entry, f"question {n}") for n, entry in enumerate(listed, 1))
    if len({question.name for question in questions}) < len(questions):
        raise MSTError("two questions have the same name.")
    if len({question.kind == "choice" for question in questions}) > 1:
        raise MSTError("every question must be a choice or none, as a choice shows two results.")
    title, instructions = (_text(found.get(key, ""), key) for key in ("title", "instructions"))
    return Questionnaire(title, instructions, result, show, need, round(trials), questions)


def _question(found: Any, where: str) -> Question:
    _require_keys(found, where, ("name", "ask", "kind"), ("title", "scale", "step", "ends"))
    name, title, ask, kind = (
        _text(found.get(key, found["name"]), f"the {key} of {where}")
        for key in ("name", "title", "ask", "kind")
    )
    require_choice(f"the kind of {where}", kind := kind.lower(), LEVELS)
    if kind == "choice":
        _require_keys(found, f"{where}, a choice,", (), ("name", "title", "ask", "kind"))
        return Question(name, title, ask, kind)
    scale = _texts(found.get("scale"), f"the scale of {where}")
    ends = _texts(found.get("ends"), f"the ends of {where}")
    if len(scale) != 2:
        raise MSTError(f"{where} needs a scale of two numbers, such as [0, 10].")
    if len(ends) not in (0, 2):
        raise MSTError(f"the ends of {where} must be two labels, such as [poor, excellent].")
    low, high = (_number(end, f"the scale of {where}") for end in scale)
    step = _number(found.get("step", "1"), f"the step of {where}")
    steps = (high - low) / step if step > 0 else 0
    if not 1 <= steps <= _MAX_STEPS[kind] or not _is_whole(steps):
        raise MSTError(
            f"the scale of {where} must rise by 1 to {_MAX_STEPS[kind]} whole steps, "
            f"but it goes from {low:g} to {high:g} in steps of {step:g}."
        )
    return Question(name, title, ask, kind, low, high, step, ends)


def _require_keys(found: Any, where: str, needed: Collection[str], other: Collection[str]) -> None:
    if not isinstance(found, dict):
        raise MSTError(f"{where} must be lines of `key: value`.")
    for key in found:
        if key not in (*needed, *other):
            raise MSTError(f"{where} has {key!r}, but takes only {', '.join([*needed, *other])}.")
    for key in needed:
        if not found.get(key):
            raise MSTError(f"{where} has no {key}.")


def _text(found: Any, name: str) -> str:
    if not isinstance(found, str):
        raise MSTError(f"{name} must be plain text; put quotes around it.")
    return found.strip()


def _texts(found: Any, name: str) -> tuple[str, ...]:
    if found and not isinstance(found, list):
        raise MSTError(f"{name} must be a list, in square brackets.")
    return tuple(_text(entry, name) for entry in found or ())


def _number(found: Any, name: str) -> float:
    try:
        if math.isfinite(number := float(_text(found, name).replace(",", "."))):
            return number
    except ValueError:
        pass
    raise MSTError(f"{name} must be a number, but it is {found!r}.")


def _is_whole(number: float) -> bool:
    return abs(number - round(number)) < 1e-6
