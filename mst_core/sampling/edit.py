"""Running a `Plan`: the branches, the guide and the method that it asks for."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count

import torch
from torch import Tensor

from ..types import (
    ChromaEstimator,
    Encoded,
    Guide,
    GuideSettings,
    OnStep,
    Step,
    ValueHooks,
    Velocity,
)
from . import baselines
from .flowedit import draw_noise, flow_edit
from .guidance import ChromaGuide, PaperGuide, giving_way
from .plan import Plan, chroma_goal, target_name
from .steering import Steering
from .velocities import along_time, apg, blend, confined, memoised, windowed

_LEAST_SIGMA = 1e-3  # an inversion starts at 0, where a model that predicts the clean has no slope


def edit_latent(
    plan: Plan,
    source: Encoded,
    velocities: Mapping[str, Velocity],
    estimator: ChromaEstimator | None,
    *,
    on_step: OnStep | None = None,
    seed: int | None = None,
    weights: Tensor | None = None,
    tapping: ValueHooks | None = None,
    on_note: Callable[[str], None] | None = None,
) -> Tensor:
    """The edited latent. `velocities` has source and target, and none if the plan needs no prompt.

    With `weights`, (styles, frames), it has a `target_name` for each style. RF-Edit needs `tapping`.
    With `on_note`, guidance that cannot run gives way and says so; without, its error is raised.
    """
    size = plan.recipe.window_frames
    named = {name: windowed(inner, size) for name, inner in velocities.items()}
    if weights is not None:
        targets = [velocities[target_name(number)] for number in range(len(weights))]
        named["target"] = along_time(targets, weights, size)
    generator = torch.Generator().manual_seed(int(plan.settings.seed if seed is None else seed))
    method = partial(_baseline, tapping) if plan.is_baseline else _flow_edit
    guide = _guide(plan, estimator) if estimator else None
    guide = giving_way(guide, on_note) if guide and on_note else guide
    edited = method(plan, source, named, guide, generator, on_step or (lambda *_: None))
    return edited if source.editable is None else edited.where(source.editable > 0, source.latent)


def _flow_edit(
    plan: Plan,
    source: Encoded,
    velocities: Mapping[str, Velocity],
    guide: Guide | None,
    generator: torch.Generator,
    on_step: OnStep,
) -> Tensor:
    shared = {name: memoised(velocities[name]) for name in velocities.keys() & {"source", "none"}}
    named = {**velocities, **shared}
    if plan.is_blended:
        named["target"] = blend(named["source"], named["target"], plan.change)
    branch = partial(_branch, plan, source, named)
    steering = Steering(branch("source"), plan.change, source.distance)
    return flow_edit(
        source.latent,
        branch("source"),
        branch("target"),
        plan.schedule,
        generator=generator,
        noise_draws=plan.recipe.noise_draws,
        steering=steering if plan.is_steered else None,
        guide=guide,
        on_step=on_step,
    )


def _baseline(
    tapping: ValueHooks | None,
    plan: Plan,
    source: Encoded,
    velocities: Mapping[str, Velocity],
    guide: Guide | None,
    generator: torch.Generator,
    on_step: OnStep,
) -> Tensor:
    """As in their authors' code, the way up has no classifier-free guidance."""
    settings, x, sigmas, done = plan.settings, source.latent, plan.schedule.tail, count(1)
    held_steps = round(settings.held_share * plan.schedule.steps)
    rising = velocities["none" if settings.method == "rf-inversion" else "source"]

    def tick() -> None:
        on_step(next(done), plan.steps)

    def up(z: Tensor, sigma: float) -> Tensor:
        return rising(z, max(sigma, _LEAST_SIGMA))

    if settings.method == "rf-edit":
        if tapping is None:
            raise ValueError("RF-Edit needs the backbone's `tapping`.")
        swap = baselines.ValueSwap(tapping, sigmas, held_steps)
        restoring = {name: swap.restoring(inner) for name, inner in velocities.items()}
        down = _guided(_branch(plan, source, restoring, "target"), guide, x, sigmas)
        return baselines.rf_edit(x, swap.saving(up), down, sigmas, tick)
    down = _guided(_branch(plan, source, velocities, "target"), guide, x, sigmas)
    if settings.method == "inversion":
        return baselines.inversion(x, up, down, sigmas, tick)
    noise = draw_noise(x, generator)
    if settings.method == "sdedit":
        return baselines.sdedit(x, down, sigmas, noise, tick)
    gamma, eta = settings.gamma, settings.eta
    return baselines.rf_inversion(
        x, up, down, sigmas, noise, gamma=gamma, eta=eta, held_steps=held_steps, tick=tick
    )


def _branch(plan: Plan, source: Encoded, velocities: Mapping[str, Velocity], name: str) -> Velocity:
    own, recipe = velocities[name], plan.recipe
    if recipe.cfg != 1:
        guided = partial(apg, least_frames=recipe.apg_frames) if recipe.apg else blend
        own = guided(velocities["none"], own, recipe.cfg)
    return own if source.editable is None else confined(own, source.latent, source.editable)


def _guided(inner: Velocity, guide: Guide | None, x: Tensor, sigmas: list[float]) -> Velocity:
    """`inner` with melody guidance added, in the same way as in FlowEdit's tail."""
    if guide is None:
        return inner

    def velocity(z: Tensor, sigma: float) -> Tensor:
        own, number = inner(z, sigma), sum(later >= sigma for later in sigmas[1:])
        step = Step(number, sigma, sigmas[number + 1], z.add(own, alpha=-sigma), x, None)
        return own.sub(guide(step), alpha=1 / sigmas[number])

    return velocity


def _guide(plan: Plan, estimator: ChromaEstimator) -> Guide:
    recipe, melody = plan.recipe, plan.settings.melody
    if plan.is_paper:
        return PaperGuide(
            estimator,
            rate=recipe.melody_rate,
            iterations=recipe.melody_steps,
            steps=len(plan.schedule.window) - 1,
        )
    goal, rate = chroma_goal(melody), melody * recipe.melody_rate
    if estimator.guide is not None:
        return estimator.guide(
            GuideSettings(goal, rate, recipe.melody_steps, plan.schedule.steps, melody)
        )
    return ChromaGuide(estimator, goal=goal, rate=rate, iterations=recipe.melody_steps)
