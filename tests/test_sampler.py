"""FlowEdit, schedules and velocities against closed forms. No weights are needed."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import X, gaussian, quick, seeded

from mst_core.sampling.flowedit import flow_edit
from mst_core.sampling.schedule import cut_schedule, even_grid, even_schedule
from mst_core.sampling.velocities import apg, blend, confined, memoised, windowed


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


def test_a_models_own_grid_is_cut_at_the_papers_steps():
    window, tail = cut_schedule(torch.linspace(1, 0, 25).tolist(), 23 / 24, 15 / 24)
    assert [round(24 * sigma) for sigma in window] == list(range(23, 14, -1))
    assert [round(24 * sigma) for sigma in tail] == list(range(15, -1, -1))


@quick
@given(st.integers(1, 60), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_a_cut_schedule_falls_to_zero_along_its_grid(steps, sigma_max, share, stops_short):
    grid = even_grid(steps)[: -1 if stops_short else None]
    window, tail = cut_schedule(grid, sigma_max, share * sigma_max)
    assert window[-1] == tail[0] <= share * sigma_max + 1e-6
    assert window + tail[1:] == [s for s in even_grid(steps) if s <= sigma_max + 1e-6]


def test_projected_guidance_adds_the_capped_part_across_the_prediction_with_momentum():
    wanted = torch.tensor([[[1.0, 0.0], [0.0, 2.0]]])  # two channels of two frames
    difference = torch.tensor([[[0.3, 0.4], [30.0, 40.0]]])
    guided = apg(lambda x, _: wanted - difference, lambda x, _: wanted, 3)
    torch.testing.assert_close(guided(X, 1), torch.tensor([[[1, 2 * 0.4], [2 * 1.5, 2]]]))
    torch.testing.assert_close(guided(X, 1), torch.tensor([[[1, 2 * 0.1], [2 * 1.5, 2]]]))


@pytest.mark.parametrize("shape", [(2, 6, 9), (2, 3, 4, 9)])
def test_projected_guidance_keeps_batch_rows_apart(shape):
    x = 5 * torch.randn(shape, generator=seeded())

    def guided(rows):
        return apg(lambda x, _: x.cos(), lambda x, _: x, 7)(rows, 0.5)

    torch.testing.assert_close(guided(x)[:1], guided(x[:1]))


@quick
@given(st.integers(2, 45))
def test_windows_are_all_one_size_and_leave_a_local_velocity_unchanged(size):
    lengths = set()

    def velocity(x, sigma):
        lengths.add(x.shape[-1])
        return x.sin()

    torch.testing.assert_close(windowed(velocity, size)(X, 0.5), X.sin())
    assert lengths == {min(size, X.shape[-1])}


def test_a_memoised_velocity_is_asked_once_about_one_tensor():
    asked = []
    velocity = memoised(lambda x, sigma: asked.append(sigma) or x)
    for x, sigma in [(X, 0.5), (X, 0.5), (X + 0, 0.5), (X, 0.4)]:
        velocity(x, sigma)
    assert asked == [0.5, 0.5, 0.4]


def test_a_confined_edit_changes_only_where_it_may():
    editable = (torch.arange(40) >= 25).float()
    source, target = (confined(gaussian(mean), X, editable) for mean in (0, 3))
    edited = flow_edit(X, source, target, even_schedule(20, 1, 0.5), generator=seeded())
    torch.testing.assert_close(edited[..., :25], X[..., :25])
    assert (edited - X)[..., 25:].mean() == pytest.approx(3, abs=0.2)
