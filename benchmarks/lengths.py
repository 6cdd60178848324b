"""Memory over many restyles of different lengths in one process: python benchmarks/lengths.py

It prints the resident size as the run goes on, which should level off. Linux only.
"""

import argparse
import json
import mmap
from pathlib import Path
from random import Random

import mst_core as mst
from mst_core.files import DEMO_CLIP

STYLES = ("a rock band", "a jazz trio", "solo piano", "reggae", "strings", "techno", "folk")


def resident_mb() -> int:
    return round(int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restyles", type=int, default=200)
    parser.add_argument("--longest-s", type=float, default=20)
    arguments = parser.parse_args()
    demo, rng = mst.read_audio(DEMO_CLIP), Random(0)
    song = demo.waveform.repeat(1, 1 + int(arguments.longest_s / demo.duration_s))
    for number in range(1, arguments.restyles + 1):
        samples = round(rng.uniform(2, arguments.longest_s) * demo.sample_rate)
        mst.restyle(mst.Audio(song[:, :samples], demo.sample_rate), rng.choice(STYLES))
        if number == 1 or number % max(1, arguments.restyles // 10) == 0:
            print(json.dumps({"restyles": number, "resident_mb": resident_mb()}), flush=True)


if __name__ == "__main__":
    main()
