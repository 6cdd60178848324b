"""Time and memory of a restyle: python benchmarks/speed.py [SONG] [--seconds 10 100 ...]

The song is repeated or cut to each length. Every figure comes from a process of its own, held to
two threads. Python and the node are timed once loaded, on styles that they have not yet played;
the command line is timed from a cold start. The node is timed if COMFYUI_PATH is set.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "mst_core" / "demo" / "mst_demo.ogg"
STYLES = ("a string quartet", "hard rock", "deep house")


def median_s(restyle: Callable[[str], object], seconds: float) -> float:
    times = []
    for style in STYLES[: 3 if seconds <= 60 else 1]:
        start = time.perf_counter()
        restyle(style)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_python(path: Path) -> None:
    import mst_core

    starter, audio = mst_core.load_starter(), mst_core.read_audio(path)
    mst_core.restyle(mst_core.read_audio(DEMO), "marimba", backbone=starter)
    print(
        median_s(lambda style: mst_core.restyle(audio, style, backbone=starter), audio.duration_s)
    )


def time_node(path: Path, seconds: float) -> float:
    sys.path.insert(0, str(ROOT / "tests"))
    from comfy_server import one_box, running

    with (
        tempfile.TemporaryDirectory() as base,
        running(Path(os.environ["COMFYUI_PATH"]), Path(base)) as server,
    ):
        (server.folder / "input" / path.name).write_bytes(path.read_bytes())
        server.run(one_box(style="marimba"))
        return median_s(lambda style: server.run(one_box(path.name, style=style)), seconds)


def child(*arguments: object) -> tuple[str, float, float]:
    """Its output, its wall time, and its peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return process.stdout.read(), time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("song", nargs="?", type=Path, default=DEMO)
    parser.add_argument("--seconds", nargs="+", type=float, default=[10, 100])
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        time_python(arguments.song)
        return

    import numpy as np
    import soundfile

    os.environ["OMP_NUM_THREADS"] = "2"
    song, rate = soundfile.read(arguments.song, dtype="int16", always_2d=True)
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "in.wav"), Path(folder, "out.wav")
        for seconds in arguments.seconds:
            soundfile.write(path, np.resize(song, (int(seconds * rate), song.shape[1])), rate)
            printed, _, python_gb = child(__file__, path, "--child")
            _, cli_s, cli_gb = child(
                "-m",
                "mst_core",
                "restyle",
                path,
                "-o",
                out,
                "--style",
                STYLES[1],
                "--device",
                "cpu",
            )
            line = f"{seconds:g} s: Python {float(printed):.2f} s ({python_gb:.2f} GB)"
            line += f", {seconds / float(printed):.1f}x real time"
            line += f", CLI {cli_s:.1f} s ({cli_gb:.2f} GB)"
            if "COMFYUI_PATH" in os.environ:
                line += f", node {time_node(path, seconds):.2f} s"
            print(line, flush=True)


if __name__ == "__main__":
    main()
