"""How the starter arranges real songs: PYTHONPATH=tests python benchmarks/arranging.py

On 20 s of each recording of held_out.json: whether a linear classifier tells the 16 genres apart
from the notes alone, on songs that it was not fitted to; and how much two takes differ. With
--validation, the recordings are validation.json's.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from charts import arranged, backing_difference, in_beats, part
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mst_core import Audio, LeadSheet, hear, read_audio
from mst_core.features.genres import GENRES
from mst_core.leadsheet import Track

SECONDS = 20


def features(sheet: LeadSheet, tracks: list[Track]) -> np.ndarray:
    """Where in the bar each backing part strikes, for how long, and how many notes at once.

    They say nothing of instruments: even the drums are only low, middle and high.
    """
    numbers, columns = np.array([beat.number - 1 for beat in sheet.beats]), []
    drums = in_beats(sheet, part(tracks, "drums"))
    kinds = np.select([drums[:, 2] == 36, np.isin(drums[:, 2], (37, 38, 39))], [0, 1], 2)
    lines = [in_beats(sheet, part(tracks, name)) for name in ("chords", "bass")]
    for rows in (*lines, *(drums[kinds == kind] for kind in range(3))):
        starts = np.unique(rows[:, 0]).clip(max=len(numbers) - 0.01)
        places = 4 * (numbers[starts.astype(int)] % 4) + (4 * (starts % 1) + 0.3).astype(int) % 4
        columns += list(4 * np.bincount(places, minlength=16) / len(numbers))
        columns += [len(starts) / len(numbers), len(rows) / max(1, len(starts))]
    for rows in lines:
        steps = np.abs(np.diff(rows[:, 2])).clip(max=12).astype(int)
        lengths = np.searchsorted([0.35, 0.6, 1.1, 2.1], rows[:, 1])
        counts = np.r_[np.bincount(steps, minlength=13), np.bincount(lengths, minlength=5)]
        columns += list(counts / max(1, len(rows)))
    return np.array(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=Path, default=Path("/usr/share"), help="of the packages")
    parser.add_argument("--validation", action="store_true", help="use the set for tuning")
    arguments = parser.parse_args()
    name = "validation.json" if arguments.validation else "held_out.json"
    clips = json.loads(Path(__file__).with_name(name).read_text("utf-8"))["clips"]
    rows, differences = [], []
    for number, (path, start_s) in enumerate(clips.items()):
        song = read_audio(arguments.share / path)
        span = slice(start_s * song.sample_rate, (start_s + SECONDS) * song.sample_rate)
        sheet = hear(Audio(song.waveform[:, span].clone(), song.sample_rate))
        if len(sheet.beats) < 8:
            continue
        for index, genre in enumerate(GENRES):
            takes = [arranged(sheet, genre, seed=2 * (16 * number + index) + n) for n in range(2)]
            rows += [(features(sheet, take), genre, number) for take in takes]
            differences.append(backing_difference(sheet, *takes))
    table, genres, songs = map(np.array, zip(*rows, strict=True))
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    guesses = cross_val_predict(classifier, table, genres, groups=songs, cv=GroupKFold(4))
    by_genre = np.reshape(differences, (-1, len(GENRES)))
    for genre, own in zip(GENRES, by_genre.T, strict=True):
        right = (guesses == genre)[genres == genre].mean()
        print(f"{genre:11} told {right:.2f}, takes differ {own.mean():.2f} (least {own.min():.2f})")
    figures = {
        "songs": len(by_genre),
        "genres_told_apart": (guesses == genres).mean(),
        "takes_differ": by_genre.mean(),
        "pairs_that_differ_by_a_quarter": (by_genre >= 0.25).mean(),
    }
    print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
