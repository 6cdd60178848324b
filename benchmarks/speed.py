"""Time and memory of every feature, beside peers: python benchmarks/speed.py [SONG ...]

The songs are joined, and repeated if need be; give music that nothing was tuned on. Each feature,
length and route has a process of its own (a real server, for the node), held to `--threads`.

Cold is the first result of that process: from its launch for Python and the command line, and
from the queueing of the first graph for the node. Warm is the median of its later results, each on
another stretch of the music and with other words, so that no cache answers for it; only the picture
and the style's recording stay the same. Python's warm figure leaves out reading and writing files.
The command line's is a further call in the same process, as a row of `mst batch` is. Memory is the
process's peak, as Linux counts it.

The node needs COMFYUI_PATH. The Basic Pitch peer needs a General MIDI soundfont, and an environment
whose Python is given as `--peer-python`:
    python -m venv peer
    peer/bin/pip install librosa onnxruntime pretty_midi mir_eval resampy
    peer/bin/pip install --no-deps basic-pitch tinysoundfont
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from timing.bench import Bench
from timing.features import DEMO, FEATURES, ROUTES
from timing.peers import PEERS
from timing.rows import ROWS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def some(flag: str, names: dict | tuple, count: str = "+") -> None:
        text = f"any of {', '.join(names)} (default: all)"
        parser.add_argument(flag, nargs=count, choices=names, default=names, metavar="X", help=text)

    parser.add_argument("songs", nargs="*", type=Path, default=[DEMO], metavar="SONG")
    parser.add_argument("--seconds", nargs="+", type=float, default=[10, 180, 1800])
    parser.add_argument("--song-seconds", type=float, default=120, help="for the targets")
    parser.add_argument("--long-seconds", nargs=2, type=float, default=[360, 3600], help="likewise")
    some("--rows", ROWS)
    some("--features", FEATURES)
    some("--routes", ROUTES)
    some("--peers", PEERS, "*")
    parser.add_argument("--warm-only", action="store_true", help="warm up on 10 s; no cold figure")
    parser.add_argument("--repeats", type=int, help="warm runs (default: 3 up to 60 s, then 1)")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--soundfont", type=Path, default="/usr/share/sounds/sf2/FluidR3_GM.sf2")
    parser.add_argument("--peer-python", type=os.path.abspath, default=sys.executable)
    parser.add_argument("--large-weights", type=Path, help="a folder to keep those weights in")
    parser.add_argument("--save", type=Path, help="each figure is added to this file, as JSON")
    arguments = parser.parse_args()
    for song in arguments.songs:
        if not song.is_file():
            parser.error(f"{song} does not exist")
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def main() -> int:
    arguments = parse()
    for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(arguments.threads)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        for row in arguments.rows:
            for table in ROWS[row](bench):
                print(table, end="\n\n", flush=True)
    return int(bench.has_failed)


if __name__ == "__main__":
    raise SystemExit(main())
