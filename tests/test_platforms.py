"""What other systems, devices and library versions need of us, as far as it shows on this one."""

import inspect
import subprocess
import sys
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from support import noise, tones
from test_dataset_parts import needs_demucs, tiny_demucs

from mst_core.audio import separate
from mst_core.features import clap
from mst_core.training import loop
from mst_core.weights import load_built, save_weights

MAPS = Path("/proc/self/maps")


@pytest.mark.skipif(not MAPS.exists(), reason="needs Linux's list of mapped files")
def test_loaded_weights_leave_their_file_unmapped_as_windows_would_lock_it(tmp_path):
    path, form = tmp_path / "resumed.safetensors", {"kind": "layer", "version": 1}
    save_weights(torch.nn.Linear(64, 64).state_dict(), path, **form)
    layer = load_built(lambda: torch.nn.Linear(64, 64), path, noun="layer", **form)
    assert path.name not in MAPS.read_text()
    assert layer.weight.any()


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize("has_triton", [False, True])
def test_training_on_cuda_is_compiled_only_where_there_is_triton(has_triton, monkeypatch):
    compiled = []
    monkeypatch.setattr(loop, "find_spec", lambda name: has_triton or None, raising=False)
    monkeypatch.setattr(torch, "compile", lambda model, **_: compiled.append(model) or model)
    assert loop.accelerated(abs, torch.device("cuda"))(-2) == 2
    assert compiled == [abs] * has_triton


@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
def test_a_command_that_has_loaded_triton_ends_without_its_list_of_leaks():
    code = "import soxr, triton; from mst_core.cli.main import main; main(['--help'])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_clap_needs_no_argument_that_transformers_renamed(monkeypatch):
    """Before 4.57, its processor took `audios`, and an `audio` was passed over."""
    from transformers import ClapProcessor

    def before_4_57(self, text=None, audios=None, **_):
        if text is None and audios is None:
            raise ValueError("You have to specify either text or audios.")
        return newer(self, text=text, audio=audios)

    newer = ClapProcessor.__call__
    if "audios" not in inspect.signature(newer).parameters:
        monkeypatch.setattr(ClapProcessor, "__call__", before_4_57)
    assert float(clap.embed_audio(tones([60, 64])).norm()) == pytest.approx(1)


@needs_demucs
@pytest.mark.parametrize("fails", [False, True])
def test_the_cached_separator_is_never_left_on_the_gpu(fails, tmp_path, monkeypatch):
    from demucs import apply

    model = separate.load_separator(tiny_demucs(tmp_path / "tiny.safetensors"))
    places = []

    def elsewhere(model, mix, device, **options):
        places.append(device)  # where Demucs moves the model, and leaves it
        if fails:
            raise torch.OutOfMemoryError
        return torch.stack([mix] * len(model.sources), dim=1)

    monkeypatch.setattr(apply, "apply_model", elsewhere)
    monkeypatch.setattr(model, "cpu", lambda: places.append("cpu"))
    with pytest.raises(torch.OutOfMemoryError) if fails else nullcontext():
        separate.separate_vocals(noise(2, 8000, 8000), model, device="cuda")
    assert places == ["cuda", "cpu"]
