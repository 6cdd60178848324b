"""FlowEdit and guidance against closed forms. No weights are needed."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from mst_core import Frames
from mst_core.sampling.flowedit import blend, flow_edit
from mst_core.sampling.guidance import ChromaGuide, chroma_loss
from mst_core.sampling.schedule import even_schedule


def gaussian(mean, std=1.0):
    """The exact velocity for clean data ~ N(mean, std^2)."""

    def velocity(x, sigma):
        gain = (sigma - (1 - sigma) * std**2) / (sigma**2 + ((1 - sigma) * std) ** 2)
        return gain * (x - (1 - sigma) * mean) - mean

    return velocity


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


X = torch.randn(1, 12, 40, generator=seeded(1))


@quick
@given(st.integers(2, 30), st.floats(0.05, 1), st.integers(1, 3), st.integers(0, 2**64 - 1))
def test_equal_conditions_leave_the_source_unchanged_in_the_window(steps, sigma_max, draws, seed):
    def velocity(x, sigma):
        return torch.sin(3 * x) * sigma + x.roll(1, -1)

    schedule = even_schedule(steps, sigma_max, 0)
    assert torch.equal(
        flow_edit(X, velocity, velocity, schedule, generator=seeded(seed), noise_draws=draws), X
    )


@pytest.mark.parametrize("std", [0.5, 2.0])
def test_the_whole_window_shifts_by_the_distance_between_two_gaussians(std):
    edited = flow_edit(
        X, gaussian(-1, std), gaussian(2, std), even_schedule(200, 1, 0), generator=seeded()
    )
    torch.testing.assert_close(edited, X + 3, atol=1e-4, rtol=0)


def test_a_truncated_window_gives_the_known_part_of_the_shift():
    # With u = shift - (1 - sigma) * 3, du/dsigma = u * s'/s for s^2 = sigma^2 + (1 - sigma)^2.
    edited = flow_edit(X, gaussian(0), gaussian(3), even_schedule(1000, 0.6, 0), generator=seeded())
    expected = 3 * (1 - 0.4 / math.hypot(0.6, 0.4))
    torch.testing.assert_close(edited, X + expected, atol=0.01, rtol=0)


def test_the_tail_carries_the_noised_edit_to_the_target():
    # After a window from 1, p - mean is the noised source; the tail scales that by 1 / s.
    draws = seeded()
    noise = [torch.randn(X.shape, generator=draws) for _ in range(501)][-1]
    edited = flow_edit(X, gaussian(0), gaussian(3), even_schedule(1000, 1, 0.6), generator=seeded())
    torch.testing.assert_close(
        edited, 3 + (0.4 * X + 0.6 * noise) / math.hypot(0.6, 0.4), atol=0.02, rtol=0
    )


def test_the_tail_never_asks_for_the_source_and_nothing_is_asked_at_sigma_0():
    asked = {"source": [], "target": []}

    def recording(name):
        return lambda x, sigma: asked[name].append(sigma) or x

    flow_edit(
        X, recording("source"), recording("target"), even_schedule(4, 1, 0.5), generator=seeded()
    )
    assert asked == {"source": [1, 0.75], "target": [1, 0.75, 0.5, 0.25]}


def test_sixteen_noise_draws_quarter_the_spread():
    def spread(draws):
        schedule, x = even_schedule(10, 1, 0), torch.zeros(1, 1, 4000)
        return flow_edit(
            x, gaussian(0), gaussian(0, 3), schedule, generator=seeded(), noise_draws=draws
        ).std()

    assert spread(1) / spread(16) == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("scale", [0, 0.4, 1, 2.5])
def test_blending_velocities_scales_the_shift(scale):
    target = blend(gaussian(0), gaussian(2), scale)
    edited = flow_edit(X, gaussian(0), target, even_schedule(20, 1, 0), generator=seeded())
    torch.testing.assert_close(edited, X + 2 * scale, atol=1e-4, rtol=0)


@quick
@given(st.integers(2, 50), st.floats(0.01, 1), st.sampled_from([0, 0.3, 0.9, 1]))
def test_a_schedule_falls_to_zero_in_the_steps_asked_for(steps, sigma_max, share):
    schedule = even_schedule(steps, sigma_max, share * sigma_max)
    sigmas = schedule.window + schedule.tail[1:]
    assert (len(sigmas) - 1, sigmas[0], sigmas[-1]) == (steps, sigma_max, 0)
    assert sigmas == sorted(set(sigmas), reverse=True)


def test_progress_counts_every_step_and_can_cancel():
    seen = []

    def on_step(done, total):
        seen.append((done, total))
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        flow_edit(
            X,
            gaussian(0),
            gaussian(1),
            even_schedule(6, 1, 0.5),
            generator=seeded(),
            on_step=on_step,
        )
    assert seen == [(1, 6), (2, 6), (3, 6), (4, 6)]


def guided_edit(x, target, rate, scale=1.0):
    guide = ChromaGuide(
        lambda z: Frames(scale * z[0].square(), 50), Frames(target, 50), rate=rate, iterations=2
    )
    return flow_edit(
        x, gaussian(0), gaussian(1), even_schedule(8, 0.9, 0.5), generator=seeded(), guide=guide
    )


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_more_guidance_lowers_the_chroma_loss(mode):
    with mode():
        target = X[0].square()
        losses = [
            chroma_loss(guided_edit(X, target, rate)[0].square(), target)
            for rate in (0, 0.02, 0.08)
        ]
    assert losses[0] > losses[1] > losses[2]


def test_the_guidance_step_does_not_depend_on_the_size_of_the_gradient():
    target = X[0].square()
    torch.testing.assert_close(
        guided_edit(X, target, 0.05, 1024), guided_edit(X, target, 0.05, 1 / 1024)
    )


def test_guidance_is_bounded_however_long_it_runs():
    guide = ChromaGuide(
        lambda z: Frames(z[0].exp(), 50), Frames(torch.eye(12, 40), 50), rate=0.01, iterations=50
    )
    moved = guide(torch.zeros_like(X), X, 1.0, 0.0).abs().max()
    assert moved == pytest.approx(0.08)


def test_guidance_stays_finite_on_silence():
    silence = torch.zeros_like(X)
    assert torch.equal(guided_edit(X, silence[0], 0.1), guided_edit(X, silence[0], 0))
    guide = ChromaGuide(
        lambda z: Frames(z[0].square().sqrt(), 50), Frames(X[0].abs(), 50), rate=0.1, iterations=2
    )
    assert guide(silence, silence, 0.5, 0.0).isfinite().all()
