"""Hybrid-length distillation on flan-t5-small, with the catalogue as the teacher.

python benchmarks/painter.py FOLDER
"""

import sys
import time
from pathlib import Path
from random import Random

from mst_core.painting.brief import write_brief
from mst_core.painting.writers import load_writer
from mst_core.training.painter.settings import PainterSettings
from mst_core.training.painter.trainer import train_painter
from mst_core.training.starter.captions import describe_a_style

CAPTIONS = 300
SETTINGS = PainterSettings("google/flan-t5-small", epochs=1, learning_rate=3e-3, batch=5)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    captions = [describe_a_style(Random(seed))[0] for seed in range(CAPTIONS)]
    (folder / "captions.txt").write_text("\n".join(captions), encoding="utf-8")
    print(train_painter(folder / "captions.txt", folder, SETTINGS, device="cpu"))
    print(f"{time.process_time():.0f} CPU-seconds")
    painter = load_writer(painter=folder, device="cpu")
    for caption in ("a gentle lullaby on the piano", "furious thrash metal"):
        print(f"{caption}: {write_brief(caption=caption, writer=painter).prompt}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
