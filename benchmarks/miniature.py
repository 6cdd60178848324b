"""Train a miniature ACE-Step and compare edits on it: python benchmarks/miniature.py FOLDER

It renders tunes in six styles, trains a style classifier, a VAE and ComfyUI's own ACE-Step network,
and then edits held-out tunes through the host backbone. COMFYUI_PATH names a ComfyUI. Run it again
to carry on after an interruption; delete FOLDER/scores.jsonl after a change to the sampler.
"""

import argparse
import os
import re
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch
from mini.arms import ARMS
from mini.host import start_host
from mini.measure import check, measure
from mini.music import pairs
from mini.sizes import SIZES
from mini.tables import tables
from mini.train import train

CHECKS = {"trained": (), "with an untrained flow": ("flow",), "untrained": ("flow", "vae")}


def start_worker(folder: Path) -> None:
    torch.set_num_threads(1)
    start_host(folder)


def worker_pool(count: int, folder: Path) -> Executor:
    if count == 1:
        return ThreadPoolExecutor(1)
    return ProcessPoolExecutor(count, get_context("spawn"), start_worker, (folder,))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for its data, weights and scores")
    has_gpu = torch.cuda.is_available()
    parser.add_argument("--size", choices=SIZES, default="gpu" if has_gpu else "cpu")
    parser.add_argument("--split", choices=("held-out", "validation"), default="held-out")
    parser.add_argument("--pairs", type=int, help="how many; the size's own when left out")
    parser.add_argument("--arms", default="", help="a regular expression that chooses among them")
    parser.add_argument("--no-check", action="store_true", help="leave out mst check")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    if not os.environ.get("COMFYUI_PATH"):
        parser.error("set COMFYUI_PATH to a ComfyUI folder")
    folder, size = arguments.folder.resolve() / arguments.size, SIZES[arguments.size]
    arms = {name: arm for name, arm in ARMS.items() if re.search(arguments.arms, name)}
    if not arms:
        parser.error(f"no arm matches {arguments.arms}; they are: {'; '.join(ARMS)}")
    folder.mkdir(parents=True, exist_ok=True)
    start_host(folder)
    with worker_pool(arguments.workers, folder) as workers:
        train(folder, size, workers, torch.device("cuda" if has_gpu else "cpu"))
        checks = {} if arguments.no_check else CHECKS
        reports = workers.map(partial(check, folder, size), checks.values())
        chosen = pairs(arguments.split, arguments.pairs or size.pairs)
        print(tables(measure(folder, size, arms, chosen, workers)))
        for name, report in zip(checks, reports, strict=True):
            print(f"\nmst check, {name}:\n{report}")


if __name__ == "__main__":
    main()
