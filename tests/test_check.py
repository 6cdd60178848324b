"""`mst check`: a sound backbone passes, and each kind of fault is found at its own stage."""

import copy
from pathlib import Path

import pytest
import torch
from support import shape, with_gap
from tiny_maa3 import CHECKPOINT, write_tiny_maa3

from mst_core import Audio, check_backbone, load_starter, read_audio


def broken(**methods):
    backbone = copy.copy(load_starter())
    vars(backbone).update(methods)
    return backbone


def with_velocity(change):
    def run(source, conditions, loop):
        def changed(velocities):
            return loop({k: lambda x, s, v=v: change(v(x, s)) for k, v in velocities.items()})

        return load_starter().run(source, conditions, changed)

    return broken(run=run)


def fails(error):
    def method(*_):
        raise error

    return method


def test_the_starter_passes(mst):
    status, out, _ = mst("check")
    assert status == 0
    assert [line.split()[1] for line in out.splitlines() if line.startswith("ok")] == [
        "round",
        "velocity",
        "edit",
        "guidance",
    ]
    assert f"torch {torch.__version__.split('+')[0]}" in out


FAULTS = {
    "silent": (lambda: broken(decode=lambda *_: Audio(torch.zeros(2, 9000), 8000)), "round trip", "install"),
    "backwards": (lambda: with_velocity(torch.neg), "velocity", "does not denoise"),
    "overflow": (lambda: with_velocity(lambda v: v / 0), "velocity", "not numbers"),
    "deaf": (lambda: with_gap(load_starter(), 0.0), "velocity", "ignores its prompt"),
    "memory": (lambda: broken(run=fails(RuntimeError("CUDA out of memory"))), "velocity", "lowvram"),
    "unguided": (lambda: broken(listener=fails(OSError(Path.home() / "x"))), "guidance", "OSError: ~/x"),
}  # fmt: skip


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_at_its_stage_with_what_to_do(fault):
    backbone, stage, advice = FAULTS[fault]
    report = check_backbone(backbone())
    assert report.failed[0] == stage
    assert advice in str(report)


def test_cancelling_is_not_reported_as_a_fault():
    with pytest.raises(TimeoutError):
        check_backbone(broken(encode=fails(TimeoutError())), cancels=(TimeoutError,))


def test_make_an_audio_3_runs_from_the_command_line_and_random_weights_fail_the_check(
    mst, clip_file, clip, tmp_path
):
    model = ("--backbone", "MAA3", "--weights", write_tiny_maa3(tmp_path / "maa3"))
    job = ("restyle", clip_file, "-o", "out.wav", "--style", "jazz", "--steps", 3, *model)
    assert mst(*job, "--preset", "paper")[0] == 0
    assert shape(read_audio("out.wav")) == shape(clip)

    status, out, error = mst("check", *model)
    assert (status, "FAIL round trip" in out) == (1, True)
    assert error.startswith("mst: The backbone failed at: round trip")

    checkpoint = tmp_path / "maa3" / CHECKPOINT
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    status, _, error = mst("check", *model)
    assert (status, checkpoint.name in error, error.count("\n")) == (1, True, 1)
