"""F0-PCC and CCS against librosa's, and how the cost of scoring grows with the set.

python benchmarks/scores.py                   the demo clip against an overdriven copy
python benchmarks/scores.py SOURCES RESULTS   two folders, paired as `mst score` pairs them
python benchmarks/scores.py --sets            100 pairs of 1 s, then 1,000
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import librosa
import numpy as np
import torch
from torch import Tensor

import mst_core
from mst_core import Audio, read_audio, write_audio
from mst_core.audio.conform import mono
from mst_core.data.pairing import pair_by_name
from mst_core.features.chroma import chromagram
from mst_core.features.spectrum import RATE_HZ
from mst_core.metrics.distances import frechet_distance, kernel_distance
from mst_core.metrics.pitch import track_pitch
from mst_core.metrics.preservation import audible_frames, chroma_similarity, f0_correlation
from mst_core.metrics.sets import Pair, score_set

DEMO = Path(mst_core.__file__).parent / "demo" / "mst_demo.ogg"
LONGEST_S = 180  # librosa's pYIN holds all its frames' states at once


def our_f0_pcc(source: Tensor, result: Tensor) -> float | None:
    return f0_correlation(track_pitch(source), track_pitch(result))[0].value


def librosa_f0_pcc(*waves: Tensor) -> float | None:
    settings: dict[str, Any] = {"sr": RATE_HZ, "frame_length": 2048, "hop_length": 512}
    tracks = np.log([librosa.pyin(w.numpy(), fmin=65.4, fmax=2093, **settings)[0] for w in waves])
    voiced = tracks[:, np.isfinite(tracks).all(axis=0)]
    moves = all(len(np.unique(track)) > 1 for track in voiced)
    return float(np.corrcoef(voiced)[0, 1]) if moves else None


def our_ccs(source: Tensor, result: Tensor) -> float | None:
    before, after = chromagram(source), chromagram(result)
    return chroma_similarity(before, after, audible_frames(before), centred=False).value


def librosa_ccs(*waves: Tensor) -> float | None:
    settings: dict[str, Any] = {"sr": RATE_HZ, "hop_length": 512, "tuning": 0, "norm": 2}
    before, after = (librosa.feature.chroma_cqt(y=wave.numpy(), **settings) for wave in waves)
    sounds = librosa.feature.rms(y=waves[0].numpy())[0] > 0
    return float((before * after).sum(axis=0)[sounds].mean())


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    """What it returns, and its least CPU time."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        found = work()
        times.append(time.process_time() - start)
    return found, min(times)


def measure(audio: Audio, result: Audio | None = None) -> dict[str, Any]:
    """For `f0_pcc` and `ccs`: both values, their gap, both CPU times, and the ratio of those.

    Of the first `LONGEST_S` seconds, against `result` or else against an overdriven copy.
    """
    source = mono(audio, RATE_HZ)[: LONGEST_S * RATE_HZ]
    other = mono(result, RATE_HZ) if result else torch.tanh(3 * source / source.std()) / 3
    samples = min(len(source), len(other))
    waves, found = (source[:samples], other[:samples]), {}
    rivals = {"f0_pcc": (our_f0_pcc, librosa_f0_pcc, 1), "ccs": (our_ccs, librosa_ccs, 3)}
    for name, (*scorers, repeats) in rivals.items():
        for scorer in scorers:  # loads and compiles what it needs
            scorer(*(wave.new_ones(3 * RATE_HZ if name == "ccs" else 4096) for wave in waves))
        (ours, ours_s), (theirs, theirs_s) = (timed(partial(s, *waves), repeats) for s in scorers)
        found[name] = {
            "ours": ours,
            "librosa": theirs,
            "gap": None if None in (ours, theirs) else abs(ours - theirs),
            "ours_s": ours_s,
            "librosa_s": theirs_s,
            "times_faster": theirs_s / ours_s,
        }
    return {"duration_s": samples / RATE_HZ, **found}


def report_pairs(found: list[dict[str, Any]]) -> None:
    print(f"{len(found)} pairs, {sum(pair['duration_s'] for pair in found):.0f} s of music")
    for name in ("f0_pcc", "ccs"):
        rows = [pair[name] for pair in found]
        ratios = [row["times_faster"] for row in rows]
        gaps = [row["gap"] for row in rows if row["gap"] is not None]
        print(
            f"{name}: {median(ratios):.1f} times faster (at least {min(ratios):.1f}), "
            f"{1000 * median(row['ours_s'] for row in rows):.0f} ms a pair; "
            f"largest gap {max(gaps, default=0):.4f} over the {len(gaps)} defined in both"
        )


def report_sets() -> None:
    """With no style, so that a model's fixed cost for each clip hides nothing that grows faster."""
    wave = mono(read_audio(DEMO), RATE_HZ)[None]
    for count in (5, 100, 1000):  # the first only loads what is needed
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, MST_CACHE=folder):
            pairs = []
            for start in np.linspace(0, wave.shape[1] - RATE_HZ, count, dtype=int):
                part = wave[:, start : start + RATE_HZ]
                paths = [Path(folder, f"{start}{side}.wav") for side in "ab"]
                for path, sound in zip(paths, (part, torch.tanh(8 * part) / 3), strict=True):
                    write_audio(Audio(sound, RATE_HZ), path)
                pairs.append(Pair(paths[0], paths[1]))
            cold, warm = (timed(partial(score_set, pairs))[1] for _ in range(2))
        rows = torch.randn(2, count, 2048, generator=torch.Generator().manual_seed(0))
        apart = sum(timed(partial(d, *rows))[1] for d in (frechet_distance, kernel_distance))
        if count >= 100:
            print(f"{count} pairs: {cold:.2f} CPU-s, cached {warm:.2f}; FD and KAD {apart:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--sets", action="store_true")
    arguments = parser.parse_args()
    if arguments.sets:
        report_sets()
    elif arguments.folders:
        named, _ = pair_by_name(*arguments.folders)
        report_pairs([measure(*map(read_audio, pair)) for pair in named])
    else:
        report_pairs([measure(read_audio(DEMO))])
