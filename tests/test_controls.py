"""Strength, melody and the paper's preset, on flows and listeners with closed forms."""

import math
from dataclasses import replace
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import X, gaussian, quick, seeded

from mst_core import EditSettings, Frames, MSTError
from mst_core.backbones.codec.backbone import CODEC_DEFAULTS
from mst_core.backbones.starter.guide import LevelGuide
from mst_core.sampling.edit import edit_latent
from mst_core.sampling.flowedit import Step, flow_edit
from mst_core.sampling.guidance import ChromaGuide, centred_distance, chroma_gradient
from mst_core.sampling.plan import Plan, chroma_goal
from mst_core.sampling.schedule import even_schedule
from mst_core.sampling.velocities import blend
from mst_core.types import ChromaEstimator, Encoded, GuideSettings, SamplerDefaults

RECIPE = SamplerDefaults(steps=30, sigma_max=1, sigma_min=0, cfg=1, **CODEC_DEFAULTS)
STEERED = replace(RECIPE, blends=False, steering=(0, 0.8))
SOURCE = Encoded(None, X)
OTHER = 0.8 * torch.randn(X.shape, generator=seeded(2))


def listener(scale=1.0, stretch=40, target=X):
    """Chroma is the latent's exponential, heard `stretch` frames at a time."""

    def hear(z):
        for start in range(0, z.shape[-1], stretch):
            yield Frames(scale * z[0, :, start : start + stretch].exp(), 50)

    return ChromaEstimator(hear, Frames(target[0].exp(), 50))


def kept(z):
    return float(centred_distance(z[0].exp(), X[0].exp())[1].mean())


def edit(target=None, recipe=RECIPE, hears=None, **settings):
    velocities = {"source": gaussian(0), "target": target or gaussian(OTHER, 0.7)}
    plan = Plan(recipe, EditSettings(**settings))
    return edit_latent(plan, SOURCE, velocities | {"none": gaussian(0.3, 1.2)}, hears)


def moved(z):
    return float(SOURCE.distance(z - X))


def test_music_as_far_off_as_the_sources_own_frames_is_a_full_change():
    assert moved(torch.randn(X.shape, generator=seeded(5))) == pytest.approx(1, rel=0.06)


@quick
@given(st.floats(0.05, 1), st.sampled_from([1, 4]))
def test_a_blend_moves_its_share_of_the_way_between_two_styles(strength, cfg):
    """Between Gaussians of one width, FlowEdit is a shift, which `cfg` scales."""
    velocities = {"source": gaussian(0), "target": gaussian(OTHER), "none": gaussian(0.3)}
    plan = Plan(RECIPE, EditSettings(strength=strength, cfg=cfg, steps=200))
    shift = edit_latent(plan, SOURCE, velocities, None) - X
    torch.testing.assert_close(shift, strength / 0.85 * cfg * OTHER, atol=0.02, rtol=0.02)


def test_our_edit_is_guided_as_the_models_makers_advise():
    guided = replace(RECIPE, cfg=7, apg=True)
    assert torch.equal(edit(recipe=guided), edit(recipe=guided, cfg=7))
    assert not torch.allclose(edit(recipe=guided), edit(recipe=guided, cfg=1), atol=0.1)


@pytest.mark.parametrize(
    ("settings", "is_same"),
    [({}, True), ({"preset": "remix"}, False), ({"method": "sdedit"}, False)],
)
def test_in_our_edit_alone_apg_pushes_a_short_clip_as_it_does_a_song(settings, is_same):
    """The song is the clip nine times over, and these velocities ignore the noise."""
    recipe = replace(RECIPE, cfg=15, apg=True, apg_frames=9 * X.shape[-1])

    def push(times):
        x, other = X.repeat(1, 1, times), OTHER.repeat(1, 1, times)
        still = {"source": 0 * x, "target": other, "none": 3 * x}
        velocities = {name: lambda *_, v=v: v for name, v in still.items()}

        def edited(cfg):
            plan = Plan(recipe, EditSettings(cfg=cfg, **settings))
            return edit_latent(plan, Encoded(None, x), velocities, None)[..., : X.shape[-1]]

        return edited(15) - edited(1)

    assert torch.allclose(push(1), push(9), atol=1e-3) == is_same


@pytest.mark.parametrize("strength", [0.2, 0.5, 0.85, 1])
@pytest.mark.parametrize("gap", [0.25, 1, 4])
@pytest.mark.parametrize(("steps", "cfg", "apg"), [(8, 1, False), (30, 3, False), (60, 7, True)])
def test_steered_strength_is_the_distance_moved_whatever_the_gap(strength, gap, steps, cfg, apg):
    target = blend(gaussian(0), gaussian(OTHER, 0.7), gap)
    edited = edit(target, replace(STEERED, apg=apg), strength=strength, steps=steps, cfg=cfg)
    assert moved(edited) == pytest.approx(0.8 * strength, rel=0.1)


def test_with_a_tail_the_change_is_the_same_whatever_the_gap_and_unsteered_it_is_not():
    def changes(**settings):
        targets = (blend(gaussian(0), gaussian(OTHER), gap) for gap in (0.25, 1, 4))
        return [moved(edit(target, STEERED, sigma_min=0.62, **settings)) for target in targets]

    steered, literal = changes(), changes(preset="paper")
    assert max(steered) < 1.02 * min(steered)
    assert max(literal) > 2 * min(literal)


@quick
@given(st.floats(0.01, 1), st.integers(2, 20), st.booleans(), st.booleans())
def test_equal_descriptions_are_never_steered_into_a_change(strength, steps, apg, blends):
    recipe = replace(RECIPE, apg=apg, blends=blends)
    assert torch.equal(edit(gaussian(0), recipe, strength=strength, steps=steps, cfg=5), X)


@pytest.mark.parametrize("melody", [0.3, 0.6, 0.85])
@pytest.mark.parametrize("strength", [0.7, 1])
def test_melody_is_the_chroma_kept_whatever_the_strength(melody, strength):
    assert kept(edit(strength=strength)) < chroma_goal(melody) - 0.03
    guided = edit(hears=listener(), melody=melody, strength=strength, melody_steps=8)
    assert kept(guided) == pytest.approx(chroma_goal(melody), abs=0.03)


def test_an_edit_that_keeps_the_tune_anyway_is_not_guided():
    assert torch.equal(edit(hears=listener(), strength=0.1), edit(strength=0.1))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("levels", [None, slice(None)])
def test_a_longer_guidance_step_keeps_more(mode, levels):
    recipe, hears = replace(RECIPE, sigma_min=0.5), listener()
    if levels:
        hears = hears._replace(guide=partial(LevelGuide, levels, hears.estimate, hears.target))
    with mode():
        results = [edit(None, recipe, hears, melody_rate=rate) for rate in (0, 0.02, 0.08)]
    assert kept(results[0]) < kept(results[1]) < kept(results[2])


@quick
@given(st.integers(0, 99), st.floats(1e-4, 10))
def test_guided_levels_are_finite_and_no_note_is_added(seed, rate):
    latent = torch.rand(1, 20, 30, generator=seeded(seed)).sub(0.3).clamp(min=0)
    target = Frames(torch.rand(12, 30, generator=seeded(seed + 1)), 50)
    levels = slice(4, 16), lambda rows: [Frames(rows[0], 50)]
    guide = LevelGuide(*levels, target, GuideSettings(goal=1, rate=rate, iterations=2, steps=3))
    assert guide(Step(1, 0.7, 0.3, latent, latent, None)) == 0
    shift = guide(Step(2, 0.3, 0, latent, latent, None))
    assert shift.isfinite().all()
    assert torch.equal(latent + shift > 0, latent > 0)
    assert shift[:, 4:16].any()
    assert not shift[:, :4].any()


def test_the_guidance_step_does_not_depend_on_the_size_of_the_chroma():
    torch.testing.assert_close(edit(hears=listener(1024)), edit(hears=listener(1 / 1024)))


@quick
@given(st.integers(1, 39))
def test_a_gradient_taken_in_stretches_is_the_whole_one(stretch):
    torch.testing.assert_close(
        chroma_gradient(listener(stretch=stretch), OTHER), chroma_gradient(listener(), OTHER)
    )


def test_guidance_is_bounded_however_long_it_runs():
    guide = ChromaGuide(listener(), goal=1, rate=0.01, iterations=50)
    assert guide(Step(0, 1, 0.5, OTHER, X, None)).abs().max() == pytest.approx(0.08)


def test_guidance_stays_finite_on_silence():
    assert torch.equal(edit(hears=listener(target=X - math.inf)), edit())
    roots = ChromaEstimator(lambda z: [Frames(z[0].square().sqrt(), 50)], Frames(X[0].abs(), 50))
    guide = ChromaGuide(roots, goal=1, rate=0.1, iterations=2)
    assert guide(Step(0, 0.5, 0.4, 0 * X, X, None)).isfinite().all()


def test_the_paper_preset_is_the_papers_loop():
    """Equations 18 to 22 and the guidance, written out. The rate is raised until it shows."""
    draws, rate = seeded(), 5.0
    source, target = (blend(gaussian(0.3, 1.2), v, 3) for v in (gaussian(0), gaussian(OTHER, 0.7)))

    def noised(t):
        return (1 - t) * X + t * torch.randn(X.shape, generator=draws)

    def gradient(clean):
        clean = clean.clone().requires_grad_()
        ours, theirs = (c[0].exp() / c[0].exp().norm(dim=0) for c in (clean, X))
        return torch.autograd.grad((ours - theirs).abs().sum(dim=0).mean(), clean)[0]

    z = X
    for done, step in enumerate(range(23, 15, -1)):
        t = step / 24
        q = noised(t)
        p = z + q - X
        z, clean = z - (target(p, t) - source(q, t)) / 24, p - t * target(p, t)
        for _ in range(2):
            move = rate * math.cos(done / 8 * math.pi / 2) * gradient(clean)
            z, clean = z - move, clean - move
    z = z + noised(15 / 24) - X
    for step in range(15, 0, -1):
        z = z - target(z, step / 24) / 24

    paper = {"preset": "paper", "cfg": 3, "strength": 0.3}
    torch.testing.assert_close(
        edit(hears=listener(), melody_rate=rate, **paper), z, atol=1e-4, rtol=0
    )
    assert (edit(**paper) - z).abs().max() > 0.05
    recipe = Plan(RECIPE, EditSettings(preset="paper")).recipe
    assert (recipe.melody_rate, recipe.melody_steps) == (1e-4, 2)


def test_a_closed_window_at_the_default_strength_is_the_target_alone():
    closed = even_schedule(15, 0.5, 0.5)
    alone = flow_edit(X, gaussian(0), gaussian(OTHER, 0.7), closed, generator=seeded())
    torch.testing.assert_close(edit(sigma_max=0.5, sigma_min=0.5), alone)


def test_a_window_below_every_step_is_refused():
    with pytest.raises(MSTError, match="No step"):
        edit(steps=2, sigma_max=0.1)
