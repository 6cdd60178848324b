"""Whether `tune_kept`, which only listens, agrees with the true notes of good and damaged results.

    python benchmarks/tune_kept.py [--count 12]     tunes from the training composer
    python benchmarks/tune_kept.py --clips DIR      recordings, each beside a JSON file whose
                                                    "melody" is a list of [start, end, pitch]

Each clip is restyled. Its arrangement is then played as it is, and with its melody damaged in five
ways. The yardstick is mir_eval's note F1 of the melody that was played against the true one: onsets
within 80 ms, in the best octave. The score sees only the two recordings. Needs mir_eval.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

import mir_eval
import numpy as np
import torch

from mst_core import Audio, compare, read_audio, restyle
from mst_core.backbones.starter.mixing import play_arrangement
from mst_core.features.spectrum import RATE_HZ
from mst_core.leadsheet import Note
from mst_core.metrics.tune import hear_tune, match_tunes
from mst_core.training.hearing.compose import compose
from mst_core.training.hearing.render import Soundfont, render
from mst_core.training.hearing.song import Part

STYLES = ("solo piano", "a rock band", "reggae", "a jazz trio")
DAMAGES = ("none", "dropped", "wrong pitches", "octave tears", "late", "another tune")
SECONDS = 15


def composed(count: int) -> Iterator[tuple[Audio, np.ndarray]]:
    """Pieces with a lead, on the soundfont of Debian's csound-soundfont, which nothing learnt from."""
    font = Soundfont(Path("/usr/share/sounds/sf2/sf_GMbank.sf2"), RATE_HZ)
    for seed in range(10 * count):
        wave, song, _ = render(compose(rng := Random(f"tune kept {seed}"), SECONDS), font, rng)
        tune = sorted(n[:3] for n in song.notes if n.part == Part.LEAD and 0 <= n.start_s < SECONDS)
        if len(tune) >= 12:
            samples = torch.from_numpy(0.5 * wave / np.abs(wave).max()).float()
            yield Audio(samples[None], RATE_HZ), np.array(tune)
            if (count := count - 1) == 0:
                return


def recorded(folder: Path) -> Iterator[tuple[Audio, np.ndarray]]:
    for path in sorted(folder.glob("*.json")):
        if melody := json.loads(path.read_text(encoding="utf-8")).get("melody"):
            yield read_audio(path.with_suffix(".flac")), np.array(melody)


def damaged(notes: tuple[Note, ...], damage: str, seed: int) -> tuple[Note, ...]:
    """A random share of the notes, from a fifth to four fifths, is harmed."""
    rng = Random(f"{damage} {seed}")
    share, changed = rng.uniform(0.2, 0.8), []
    for index, note in enumerate(notes):
        is_hit = rng.random() < share
        if damage == "another tune":
            other = notes[(index + len(notes) // 3) % len(notes)]
            note = note._replace(pitch=other.pitch + rng.choice((-2, 2, 3, 5)))
        elif damage == "late" and index > (1 - share) * len(notes):
            note = note._replace(start_s=note.start_s + 0.15, end_s=note.end_s + 0.15)
        elif damage == "wrong pitches" and is_hit:
            note = note._replace(pitch=note.pitch + rng.choice((-4, -2, -1, 1, 2, 3)))
        elif damage == "octave tears" and is_hit:
            note = note._replace(pitch=note.pitch + rng.choice((-12, 12)))
        elif damage == "dropped" and is_hit:
            continue
        changed.append(note)
    return tuple(changed)


def true_f1(true: np.ndarray, notes: list[Note]) -> float:
    if not notes:
        return 0.0
    played, hertz = np.array([note[:3] for note in notes]), mir_eval.util.midi_to_hz
    return max(
        mir_eval.transcription.precision_recall_f1_overlap(
            *(true[:, :2], hertz(true[:, 2]), played[:, :2], hertz(played[:, 2] + shift)),
            onset_tolerance=0.08,
            offset_ratio=None,
        )[2]
        for shift in (0, 12, -12, 24, -24)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--chroma", action="store_true", help="also measure melody_kept")
    arguments = parser.parse_args()
    clips = recorded(arguments.clips) if arguments.clips else composed(arguments.count)
    rows = defaultdict(list)
    for index, (source, true) in enumerate(clips):
        restyled = restyle(source, STYLES[index % len(STYLES)])
        tune, span, good = hear_tune(source), (0.0, source.duration_s), restyled.arrangement
        for damage in DAMAGES:
            tracks = tuple(
                t._replace(notes=damaged(t.notes, damage, index)) if t.part == "melody" else t
                for t in good.tracks
            )
            result = restyled.audio
            if damage != "none":
                result = play_arrangement(replace(good, tracks=tracks), source.duration_s)
            melody = [n for t in tracks if t.part == "melody" and not t.is_double for n in t.notes]
            row = [true_f1(true, melody)]
            row.append(match_tunes(tune, hear_tune(result), span).score(*span).value or 0.0)
            if arguments.chroma:
                row.append(compare(source, result).scores["melody_kept"].value or 0.0)
            rows[damage].append(row)
        print(index, *(np.round(own[-1], 2) for own in rows.values()), flush=True)
    print("damage: true F1, tune kept" + ", melody kept" * arguments.chroma)
    for damage, own in rows.items():
        print(f"{damage}:", *np.mean(own, axis=0).round(2))
    everything = np.concatenate(list(rows.values()))
    print(
        f"correlation over {len(everything)} results:", *np.corrcoef(everything.T)[0, 1:].round(3)
    )


if __name__ == "__main__":
    main()
