"""The transcriber's sizes: its coarse blocks, its pruning, and the files that state them."""

import json

import pytest
import torch

from mst_core import MSTError
from mst_core.features.hearing.networks import load_transcriber, save_network
from mst_core.features.hearing.transcriber import Transcriber, spectra
from mst_core.training.hearing.prune import pruned
from mst_core.weights import save_weights

KIND = "hearing transcriber"


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setenv("MST_FLOAT32", "1")
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def bands():
    return spectra(torch.randn(2, 15 * 441))


def busy(*sizes):
    """A new network's blocks add nothing."""
    network = Transcriber(*sizes).requires_grad_(False)
    for block in network.blocks:
        block.out.weight.normal_(std=0.3)
    return network.half().float()


@pytest.mark.parametrize("steps", [(1, 2, 1), (1, 4, 2, 1), (2, 4, 1), (1, 2, 4)])
def test_a_coarse_block_adds_to_each_step_what_it_makes_of_their_mean(steps):
    network, x = busy(8, [(own, 1, 8) for own in steps]), torch.randn(2, 85, 16, 8)
    expected = x
    for block, own in zip(network.blocks, steps, strict=True):
        mean = expected.unflatten(2, (-1, own)).mean(dim=3)
        expected = expected + (block(mean) - mean).repeat_interleave(own, dim=2)
    torch.testing.assert_close(network._through_blocks(x), expected, atol=1e-4, rtol=1e-4)


def test_pruning_finds_the_channels_that_others_repeat(bands):
    teacher = busy(8, [(1, 1, 8), (1, 2, 8)])
    for block in teacher.blocks:
        for tensor in (*block.along_time.parameters(), block.along_pitch):
            tensor[[0, 5]] = tensor[[3, 6]]
        for tensor in block.expand.parameters():
            tensor[[1, 2, 9, 10]] = tensor[[7, 4, 15, 12]]
    student = pruned(teacher, [(1, 1, 6), (1, 2, 6)], bands)
    assert [block.out.in_features for block in student.blocks] == [6, 6]
    torch.testing.assert_close(student(bands), teacher(bands), atol=0.01, rtol=0)


def test_a_file_states_its_own_sizes(bands, tmp_path):
    network = busy(16, [(1, 1, 8), (4, 2, 24), (1, 3, 8)])
    save_network(network, tmp_path)
    torch.testing.assert_close(load_transcriber(tmp_path)(bands), network(bands))


def test_a_file_of_version_1_holds_six_blocks_of_96_channels(bands, tmp_path):
    network = busy(96, [(1, gap, 96) for gap in (1, 2, 4, 8, 16, 1)])
    save_weights(network.state_dict(), tmp_path / "transcriber.safetensors", kind=KIND, version=1)
    torch.testing.assert_close(load_transcriber(tmp_path)(bands), network(bands))


@pytest.mark.parametrize(
    "sizes", ["{", "[]", '{"depth": 3}', json.dumps({"layout": [[1, 1]]}), "{}"]
)
def test_a_file_with_the_wrong_sizes_is_damaged(sizes, tmp_path):
    path, weights = tmp_path / "transcriber.safetensors", busy(8, [(1, 1, 8)]).state_dict()
    save_weights(weights, path, kind=KIND, version=2, sizes=sizes)
    with pytest.raises(MSTError, match=r"transcriber\.safetensors is damaged"):
        load_transcriber(tmp_path)
