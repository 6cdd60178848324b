"""The baselines against closed forms, and what every method costs."""

from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import X, gaussian, quick, seeded, shape

from mst_core import EditSettings, MSTError, Storyboard, Style, compare, load_starter, restyle
from mst_core.backbones.codec.backbone import CODEC_DEFAULTS
from mst_core.sampling import baselines
from mst_core.sampling.edit import edit_latent
from mst_core.sampling.plan import Plan
from mst_core.sampling.schedule import even_grid, shifted_grid
from mst_core.types import METHODS, Encoded, SamplerDefaults

BASELINES = METHODS[1:]
RECIPE = SamplerDefaults(steps=20, sigma_max=1, sigma_min=0, cfg=3, quick_steps=5, **CODEC_DEFAULTS)
NOISE = torch.randn(X.shape, generator=seeded())
FIELDS = {"source": gaussian(0), "target": gaussian(2, 0.7), "none": gaussian(0.3, 1.2)}


def edit(fields=FIELDS, recipe=RECIPE, tapping=nullcontext, **settings):
    plan = Plan(recipe, EditSettings(**settings))
    return edit_latent(plan, Encoded(None, X), fields, None, tapping=tapping)


@pytest.mark.parametrize(
    ("method", "steps", "expected"),
    [
        (baselines.inversion, 25, 0.902227),
        (baselines.inversion, 50, 0.949877),
        (baselines.rf_edit, 25, 0.999982),
    ],
)
def test_up_and_down_returns_the_known_share(method, steps, expected):
    def velocity(x, t):
        return (2 * t - 1) * x / ((1 - t) ** 2 + t**2)

    one = torch.ones(1, dtype=torch.float64)
    assert method(one, velocity, velocity, even_grid(steps)) == pytest.approx(expected, abs=1e-6)


def test_sdedit_returns_the_source_at_0_and_forgets_it_at_1():
    assert torch.equal(baselines.sdedit(X, gaussian(2), [0.0], NOISE), X)
    drawn = baselines.sdedit(X, gaussian(2, 0.5), even_grid(400), NOISE)
    torch.testing.assert_close(drawn, 2 + 0.5 * NOISE, atol=0.02, rtol=0)


@quick
@given(st.floats(0.05, 1), st.integers(2, 30))
def test_the_identities_of_rf_inversion_and_rf_edit(strength, steps):
    given = {"strength": strength, "steps": steps}
    unprompted = FIELDS | {"source": FIELDS["none"]}
    torch.testing.assert_close(
        edit(method="rf-inversion", gamma=0, eta=0, **given),
        edit(unprompted, method="inversion", **given),
    )
    torch.testing.assert_close(edit(method="rf-inversion", eta=1, held_share=1, **given), X)
    assert torch.equal(
        edit(method="rf-edit", held_share=0, tapping=pytest.fail, **given),
        edit(method="rf-edit", held_share=1, **given),
    )


def test_rf_inversion_at_gamma_1_ends_on_its_noise():
    seen = []

    def target(x, sigma):
        seen.append(x)
        return x

    baselines.rf_inversion(
        X, gaussian(0), target, even_grid(9), NOISE, gamma=1, eta=0, held_steps=0
    )
    torch.testing.assert_close(seen[0], NOISE)


def test_rf_edit_puts_back_each_windows_values_in_the_noisiest_steps_alone():
    taps, used = [], []

    @contextmanager
    def tapping(tap):
        taps.append(tap)
        yield
        taps.pop()

    def model(name):
        def velocity(x, sigma):
            own = torch.tensor([[sigma, len(used) % 2]])  # which of the two windows
            used.append((name, sigma, *(taps[0]("layer", own) if taps else own)[0].tolist()))
            return 0 * x

        return velocity

    fields, recipe = {n: model(n) for n in FIELDS}, replace(RECIPE, window_frames=30)
    edit(fields, recipe, tapping, method="rf-edit", strength=1, steps=4, held_share=0.25, cfg=1)
    down = [row[1:] for row in used if row[0] == "target"]
    assert down[:4] == [(1, 0.75, 0), (1, 0.75, 1), (0.875, 0.875, 0), (0.875, 0.875, 1)]
    assert all(sigma == value for sigma, value, _ in down[4:])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"strength": 0.85}, {"source": 5, "target": 5, "none": 9}),
        ({"strength": 0.85, "cfg": 1}, {"source": 5, "target": 5}),
        ({}, {"source": 9, "target": 5, "none": 9}),
        ({"preset": "paper"}, {"source": 8, "target": 23, "none": 30}),
        ({"preset": "remix"}, {"source": 12, "target": 48, "none": 59}),
        ({"method": "sdedit"}, {"target": 20, "none": 20}),
        ({"method": "inversion", "cfg": 1}, {"source": 20, "target": 20}),
        ({"method": "rf-inversion", "cfg": 1}, {"none": 20, "target": 20}),
        ({"method": "rf-edit", "cfg": 1}, {"source": 40, "target": 40}),
    ],
    ids=str,
)
def test_each_method_costs_the_evaluations_that_it_should(settings, expected):
    calls = Counter()
    fields = {n: lambda x, s, n=n: calls.update([n]) or FIELDS[n](x, s) for n in FIELDS}
    edit(fields, **{"strength": 1} | settings)
    assert calls == expected


@quick
@given(st.floats(0.001, 1), st.sampled_from([None, shifted_grid]))
def test_a_baseline_starts_at_its_strength_and_falls_to_zero(strength, grid):
    plan = Plan(replace(RECIPE, grid=grid), EditSettings(method="sdedit", strength=strength))
    sigmas = plan.schedule.tail
    assert (sigmas[0], sigmas[-1]) == (strength, 0)
    assert sigmas == sorted(set(sigmas), reverse=True)


@pytest.mark.parametrize("method", BASELINES)
def test_a_baseline_restyles_on_the_starter_and_counts_its_cost(method, clip):
    seen = []
    settings = EditSettings(method=method, strength=0.9, steps=3)
    result = restyle(clip, "pipe organ", settings, on_step=lambda *step: seen.append(step))
    assert result.evaluations == {"sdedit": 3, "rf-edit": 12}.get(method, 6)
    assert seen[-1][0] == seen[-1][1]
    assert shape(result.audio) == shape(clip)
    assert compare(clip, result.audio).scores["melody_kept"].value > 0.5


def test_rf_edit_changes_what_the_starter_hears_and_leaves_it_as_it_was(clip):
    starter = load_starter()
    source = starter.encode(clip)
    conditions = {"target": starter.condition(Style("pipe organ"), source)}

    def velocity():
        return starter.run(source, conditions, lambda v: v["target"](0.1 * source.latent, 0.9))

    plain = velocity()
    with starter.tapping(lambda _, values: values.clone()):
        torch.testing.assert_close(velocity(), plain, atol=1e-2, rtol=0)
    with starter.tapping(lambda _, values: values.flip(-1)):
        assert (velocity() - plain).abs().max() > 0.02
    assert torch.equal(velocity(), plain)


def test_what_a_baseline_cannot_do_is_refused(clip):
    with pytest.raises(MSTError, match="paper is of flowedit, not of sdedit"):
        EditSettings(method="sdedit", preset="paper")
    with pytest.raises(MSTError, match="one style at a time"):
        restyle(clip, Storyboard([Style("jazz"), Style("rock")]), EditSettings(method="rf-edit"))
