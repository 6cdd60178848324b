"""Whether songs get scenes of their own, in the mood that `describe` gives them.

python benchmarks/painting.py SONG...

Each song's middle 20 s are painted.
"""

import sys
from pathlib import Path

from mst_core import Audio, describe_music, read_audio, write_brief
from mst_core.painting.catalogue import pairings

HALF_S = 10


def main(paths: list[Path]) -> None:
    scenes, agreed = [], 0
    for path in paths:
        song = read_audio(path)
        middle, half = song.waveform.shape[1] // 2, HALF_S * song.sample_rate
        excerpt = Audio(song.waveform[:, max(0, middle - half) : middle + half], song.sample_rate)
        brief, mood = write_brief(excerpt), describe_music(excerpt).mood
        is_bright, is_still = brief.feel.valence > 0.46, brief.feel.energy < 0.35
        agreed += mood == (("tense", "melancholic"), ("cheerful", "calm"))[is_bright][is_still]
        scenes.append(brief.scene)
        print(f"{path.stem}: {brief.music}\n  {brief.prompt}")
    figures, places = map(set, zip(*(pairings()[scene] for scene in scenes), strict=True))
    print(
        f"{len(paths)} songs: {len(set(scenes))} of {len(pairings())} scenes, with {len(figures)} "
        f"figures and {len(places)} places; {agreed} in describe's mood"
    )


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
