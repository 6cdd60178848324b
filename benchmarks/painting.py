"""The default writer's scenes for some recordings, and for calm and fierce playings of each.

python benchmarks/painting.py SONG...
"""

import sys
import time
from pathlib import Path

from mst_core import Audio, read_audio, restyle
from mst_core.painting.brief import write_brief
from mst_core.painting.catalogue import scenes
from mst_core.painting.tokens import count_tokens

STYLES = ("calm, gentle solo piano", "fierce heavy metal")


def main(paths: list[Path]) -> None:
    energy = {scene.iconography: scene.energy for scene in scenes()}
    for path in paths:
        song, started = read_audio(path), time.process_time()
        brief = write_brief(song)
        cost = f"{time.process_time() - started:.1f} CPU-s for {song.duration_s:.0f} s"
        print(f"{path.stem}: {count_tokens(brief.prompt) + 2} tokens, {cost}\n{brief}")
        opening = Audio(song.waveform[:, : 10 * song.sample_rate], song.sample_rate)
        for style in STYLES:
            played = write_brief(restyle(opening, style).audio)
            print(f"  as {style}: {played.feel}; {played.scene} ({energy[played.scene]})")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
