"""Errors that users see."""

from collections.abc import Collection


class MSTError(Exception):
    """A problem the user can fix. ComfyUI shows the message; `mst` prints it and exits 1."""


def require_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside `low`..`high`, NaN included. `name` is the user's name for it."""
    if not low <= value <= high:
        raise MSTError(f"{name} must be between {low} and {high}, but it is {value}.")


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in choices:
        raise MSTError(f"{name} must be one of {', '.join(choices)}, but it is {value!r}.")
