"""What reading a picture costs beyond its two encoders: python benchmarks/reading.py PICTURE...

Times are CPU-seconds on one thread, with both models loaded and an empty cache.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from time import process_time

import torch
from PIL import Image

from mst_core import read_picture
from mst_core.features import vision
from mst_core.features.clip import load_clip


def cost_s(work: Callable[..., object], *arguments: object) -> float:
    start = process_time()
    work(*arguments)
    return process_time() - start


@torch.no_grad()
def bare(square: torch.Tensor) -> None:
    load_clip().network.encode_image(square)
    vision._vit().vit(square)


def measure(files: Sequence[str]) -> dict[str, float]:
    read_picture(Image.new("RGB", (8, 8)))
    square = torch.rand(1, 3, 224, 224)
    rows = [
        (cost_s(bare, square), cost_s(read_picture, file), cost_s(read_picture, file))
        for file in files
    ]
    passes, first, again = torch.tensor(rows).mean(dim=0).tolist()
    return {"bare_s": passes, "first_s": first, "again_s": again, "ratio": first / passes}


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as os.environ["MST_CACHE"]:
        print({name: round(value, 3) for name, value in measure(sys.argv[1:]).items()})
