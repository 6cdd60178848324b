"""From a backbone's recipe and a user's settings to the values of one edit."""

from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from ..errors import MSTError
from ..types import EditSettings, SamplerDefaults
from .schedule import Schedule, cut_schedule, even_grid, even_schedule, shifted_grid

_SHARED = {
    field.name for field in fields(SamplerDefaults)
}  # settings of these names override the recipe
_PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "steps": 24,
        "sigma_max": 23 / 24,
        "sigma_min": 15 / 24,
        "melody_rate": 1e-4,
        "melody_steps": 2,
        "grid": even_grid,
    },
    # ACE-Step's own FlowEdit, whose window is steps 12 to 24 of 60.
    "remix": {
        "steps": 60,
        "sigma_max": shifted_grid(60)[12],
        "sigma_min": shifted_grid(60)[24],
        "cfg": 15.0,
        "apg": True,
        "melody_rate": 0.0,
        "grid": shifted_grid,
    },
}


def chroma_goal(melody: float) -> float:
    """The share of the source's chroma that guidance steers to: 0.9 at the default."""
    return melody**0.2


def target_name(number: int) -> str:
    """The name of a condition in `Backbone.run`, for each of the styles that an edit moves to."""
    return f"target {number}" if number else "target"


class Plan:
    """One edit's values: the backbone's at this strength, except for those that the user set."""

    def __init__(self, recipe: SamplerDefaults, settings: EditSettings) -> None:
        self.settings, self.is_paper = settings, settings.preset == "paper"
        self.is_baseline = settings.method != "flowedit"
        self.is_ours = settings.preset == "default" and not self.is_baseline
        self.recipe = _resolved(recipe, settings, self.is_ours)
        if self.is_baseline:
            self.schedule = _descent(self.recipe, settings.sigma_max or settings.strength)
        else:
            self.schedule = _window_and_tail(self.recipe)
        self.change = _at_strength(recipe.steering, settings.strength)  # 1 is a full one
        self.is_steered = self.is_ours and not recipe.blends
        self.is_blended = self.is_ours and recipe.blends and self.change != 1
        self.is_guided = settings.melody * self.recipe.melody_rate > 0

    @property
    def steps(self) -> int:
        """How many it reports. An inversion goes up its schedule and down again."""
        is_inversion = self.is_baseline and self.settings.method != "sdedit"
        return self.schedule.steps * (2 if is_inversion else 1)

    @property
    def needs_no_prompt(self) -> bool:
        """Whether the edit asks for the unconditional velocity."""
        return self.recipe.cfg != 1 or self.settings.method == "rf-inversion"


def _resolved(recipe: SamplerDefaults, settings: EditSettings, is_ours: bool) -> SamplerDefaults:
    """The user's settings take precedence over the preset's, and those over the backbone's."""
    given = {k: v for k, v in asdict(settings).items() if v is not None and k in _SHARED}
    if settings.preset in _PRESETS:
        recipe = replace(recipe, **_PRESETS[settings.preset], noise_draws=1, depth=(1.0, 1.0))
    depth = _at_strength(recipe.depth, settings.strength)
    defaults = {
        "steps": (is_ours and recipe.quick_steps) or recipe.steps,
        # One end of the window may be set past the backbone's other end, which then gives way.
        "sigma_min": min(depth * recipe.sigma_min, given.get("sigma_max", 1)),
        "sigma_max": max(recipe.sigma_max, given.get("sigma_min", 0)),
        "melody_rate": depth * recipe.melody_rate,
        "apg_frames": recipe.apg_frames if is_ours else 0,
    }
    return replace(recipe, **(defaults | given))


def _window_and_tail(recipe: SamplerDefaults) -> Schedule:
    window = recipe.sigma_max, recipe.sigma_min
    if recipe.grid is None:
        return even_schedule(recipe.steps, *window)
    schedule = cut_schedule(recipe.grid(recipe.steps), *window)
    if schedule.steps == 0:
        raise MSTError("No step lies at or below sigma_max; raise it, or use more steps.")
    return schedule


def _descent(recipe: SamplerDefaults, sigma: float) -> Schedule:
    """A baseline's schedule: all tail, from `sigma` exactly unless the model's grid starts lower."""
    if recipe.grid is None:
        return even_schedule(recipe.steps, sigma, sigma)
    grid = recipe.grid(recipe.steps)
    sigma = min(sigma, grid[0])
    return cut_schedule([sigma, *(own for own in grid if own < sigma - 1e-4)], sigma, sigma)


def _at_strength(curve: tuple[float, ...], strength: float) -> float:
    return round(float(np.interp(strength, np.linspace(0, 1, len(curve)), curve)), 6)
