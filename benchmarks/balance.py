"""How far the tune stands in front in real restyles: python benchmarks/balance.py SONG...

The middle 20 s of each song is restyled, in the sixteen genres by turns. In every three seconds
that the tune plays for at least half of, its stem is compared with each other stem, by RMS and by
pyloudnorm's loudness.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pyloudnorm

import mst_core as mst
from mst_core.backbones.starter.balance import sounding
from mst_core.backbones.starter.palette import GENRE_IDIOMS

CLIP_S, STRETCH_S = 20, 3


def leads_db(result: mst.Restyled) -> list[dict[str, tuple[float, float]]]:
    """For each stretch: how far each sounding part lies under the tune, in dB and in LU."""
    assert result.arrangement is not None
    rate, found = result.audio.sample_rate, []
    tune = [n for track in result.arrangement.tracks if track.part == "melody" for n in track.notes]
    plays, meter = sounding(tune, 10 * CLIP_S), pyloudnorm.Meter(rate)
    for start_s in range(0, int(result.audio.duration_s) - STRETCH_S + 1, 2):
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
    parser.add_argument("songs", type=Path, nargs="+")
    parser.add_argument("--soundfont", type=Path)
    arguments = parser.parse_args()
    stretches = []
    for number, path in enumerate(arguments.songs):
        song = mst.read_audio(path)
        rate = song.sample_rate
        first = max(0, song.waveform.shape[1] - CLIP_S * rate) // 2
        clip = mst.Audio(song.waveform[:, first:][:, : CLIP_S * rate].clone(), rate)
        for genre in list(GENRE_IDIOMS)[number :: len(arguments.songs)]:
            result = mst.restyle(clip, genre, stems=True, soundfont=arguments.soundfont)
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
