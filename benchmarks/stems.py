"""MIDI against stems through a long song: PYTHONPATH=tests python benchmarks/stems.py

It prints how far the notes lie from their stems, how closely the stems add up to the mix, and the
processor time with stems and without.
"""

import argparse
import json
import time

import torch
from note_lags import note_lags_s

import mst_core as mst
from mst_core.files import DEMO_CLIP

STYLE = "marimba, harpsichord and picked bass with drums"
END_S = 60  # of the song, whose notes are measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    duration_s = 60 * parser.parse_args().minutes
    demo = mst.read_audio(DEMO_CLIP)
    wave = demo.waveform.repeat(1, 1 + int(duration_s / demo.duration_s))
    song = mst.Audio(wave[:, : round(duration_s * demo.sample_rate)].clone(), demo.sample_rate)
    mst.hear(song)  # so that neither restyle pays for it
    found, mixes = {}, []
    for stems in (False, True):
        start = time.process_time()
        result = mst.restyle(song, STYLE, stems=stems)
        found["with_stems_s" if stems else "without_s"] = round(time.process_time() - start, 1)
        mixes.append(result.audio.waveform)
    assert result.arrangement is not None
    midi, tuning = mst.midi_bytes(result.arrangement), result.arrangement.sheet.tuning
    lags_s = note_lags_s(midi, result.stems, tuning, max(0.1, duration_s - END_S))
    total = sum(stem.waveform for stem in result.stems.values())
    found |= {
        "same_mix": torch.equal(*mixes),
        "sum_error": float((total - result.audio.waveform).abs().max()),
        "notes": {part: len(own) for part, own in lags_s.items()},
        "worst_ms": {part: round(1000 * max(map(abs, own)), 2) for part, own in lags_s.items()},
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
