"""How far the tune stands in front in real restyles: python benchmarks/balance.py

Each recording of validation.json is restyled in its own few styles. In every three seconds that
the tune plays for at least half of, its stem is compared with each other stem, by RMS and by
pyloudnorm's loudness.
"""

import argparse
import json
from itertools import cycle
from pathlib import Path

import numpy as np
import pyloudnorm

import mst_core as mst
from mst_core.backbones.starter.balance import sounding
from mst_core.backbones.starter.palette import GENRE_IDIOMS

CLIPS = json.loads(Path(__file__).with_name("validation.json").read_text("utf-8"))["clips"]
CLIP_S, STRETCH_S = 20, 3


def leads_db(result: mst.Restyled) -> list[dict[str, tuple[float, float]]]:
    """For each stretch: how far each sounding part lies under the tune, in dB and in LU."""
    assert result.arrangement is not None
    rate, found = result.audio.sample_rate, []
    tune = [n for track in result.arrangement.tracks if track.part == "melody" for n in track.notes]
    plays, meter = sounding(tune, 10 * CLIP_S), pyloudnorm.Meter(rate)
    for start_s in range(0, CLIP_S - STRETCH_S + 1, 2):
        if plays[10 * start_s :][: 10 * STRETCH_S].mean() >= 0.5:
            levels = {}
            for part, stem in result.stems.items():
                wave = stem.waveform[:, start_s * rate :][:, : STRETCH_S * rate].numpy().T
                if wave.std() > 1e-3:
                    levels[part] = np.array(
                        [20 * np.log10(wave.std()), meter.integrated_loudness(wave)]
                    )
            lead = levels.pop("melody", np.full(2, -60.0))
            found += [{part: tuple(lead - level) for part, level in levels.items()}] * bool(levels)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=Path, default=Path("/usr/share"), help="of the packages")
    parser.add_argument("--styles", type=int, default=2, help="for each recording")
    parser.add_argument("--soundfont", type=Path)
    arguments = parser.parse_args()
    stretches, genres = [], cycle(GENRE_IDIOMS)
    for name, start_s in CLIPS.items():
        song = mst.read_audio(arguments.share / name)
        rate = song.sample_rate
        clip = mst.Audio(song.waveform[:, start_s * rate :][:, : CLIP_S * rate].clone(), rate)
        for _ in range(arguments.styles):
            result = mst.restyle(clip, next(genres), stems=True, soundfont=arguments.soundfont)
            stretches += leads_db(result)
    least = np.array([np.min(list(stretch.values()), axis=0) for stretch in stretches])
    report = {
        "stretches": len(least),
        "tune_loudest": (least >= 0).mean(axis=0).round(3).tolist(),
        "lead_db_lu_at_0_5_50_95": np.percentile(least, [0, 5, 50, 95], axis=0).round(1).tolist(),
    }
    for part in ("chords", "bass", "drums"):
        under = [stretch[part] for stretch in stretches if part in stretch]
        report[f"{part}_under"] = np.median(under, axis=0).round(1).tolist()
    print(json.dumps(report))


if __name__ == "__main__":
    main()
