"""Make-An-Audio 3 at full size, our default against the paper's preset: python benchmarks/large.py

The weights are random, which changes neither time nor memory; they take 3.5 GB of disk. Each
setting restyles 10 s of the demo clip in a process of its own. `total_s` is that whole process,
and `edit_s` the restyle once the model is loaded. `peak_gb` is its peak resident memory, as Linux
counts it: with the weights that it has mapped, and without the system's file cache. The paper's
preset takes several minutes and about 8 GB.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "mst_core" / "demo" / "mst_demo.ogg"
PRESETS = ("default", "paper")
CLIP_S = 9.984  # what the model takes at once


def measure(
    weights: Path | None = None, presets: Sequence[str] = PRESETS, device: str = "cpu"
) -> dict:
    """Each preset's figures, and under "ratios" the paper's over ours.

    Random weights are written to `weights`, or a temporary folder, unless it holds a checkpoint.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = weights or Path(scratch)
        if not any(folder.rglob("*.ckpt")):
            child("weights", folder, device)
        found: dict = {}
        for preset in presets:
            start = time.perf_counter()
            found[preset] = json.loads(child(preset, folder, device))
            found[preset]["total_s"] = time.perf_counter() - start
    if all(preset in found for preset in PRESETS):
        found["ratios"] = {name: found["paper"][name] / x for name, x in found["default"].items()}
    return found


def child(job: str, folder: Path, device: str) -> str:
    options = ["--child", job, "--weights", str(folder), "--device", device]
    return subprocess.check_output([sys.executable, __file__, *options], text=True)


def write_weights(folder: Path) -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    from tiny_maa3 import write_full_maa3

    write_full_maa3(folder)


def run(preset: str, folder: Path, device: str) -> dict[str, float]:
    import torch

    from mst_core import Audio, EditSettings, load_maa3, read_audio, restyle

    backbone, demo = load_maa3(folder, device), read_audio(DEMO)
    clip = Audio(demo.waveform[:, : int(CLIP_S * demo.sample_rate)], demo.sample_rate)
    start, start_cpu = time.perf_counter(), time.process_time()
    result = restyle(
        clip, "a slow jazz trio", EditSettings(preset=preset), source="folk", backbone=backbone
    )
    # The figure that getrusage gives starts from the parent's.
    peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    found = {
        "edit_s": time.perf_counter() - start,
        "edit_cpu_s": time.process_time() - start_cpu,
        "total_cpu_s": time.process_time(),
        "evaluations": result.evaluations,
        "peak_gb": int(peak_kb) * 1024 / 1e9,
    }
    if backbone.device.type == "cuda":
        found["gpu_peak_gb"] = torch.cuda.max_memory_allocated(backbone.device) / 1e9
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, help="a folder to keep the weights in")
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=PRESETS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child == "weights":
        write_weights(arguments.weights)
    elif arguments.child:
        print(json.dumps(run(arguments.child, arguments.weights, arguments.device)))
    else:
        found = measure(arguments.weights, arguments.presets, arguments.device)
        for row, figures in found.items():
            print(f"{row}:", ", ".join(f"{name} {x:.3g}" for name, x in figures.items()))


if __name__ == "__main__":
    main()
