"""How well lead sheets are heard: python benchmarks/hearing.py clips|score|cost FOLDER

`clips` renders held-out human-made scores on a soundfont that no network has heard, each with a
JSON file of what is in it. `score` hears them. Decoding was tuned on the clips of seed 0 alone.
"""

import argparse
import json
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random

import mir_eval
import numpy as np
import torch

from mst_core import Audio, LeadSheet, hear, read_audio, write_audio
from mst_core.chords import PITCH_CLASSES, key_signature, parse_chord
from mst_core.features.hearing import forget_hearing
from mst_core.features.hearing.vocabulary import SILENT, chord_tones
from mst_core.features.spectrum import RATE_HZ
from mst_core.training.hearing.perform import perform
from mst_core.training.hearing.players import SUSTAINED
from mst_core.training.hearing.render import Soundfont, record, render
from mst_core.training.hearing.scores import readable_pieces
from mst_core.training.hearing.song import Part

SOUNDFONT = Path("/usr/share/sounds/sf2/sf_GMbank.sf2")  # Debian's csound-soundfont
CLIP_S = 20
# For each kind of clip: the folder of scores that it is from, its line-up, and how many there are.
KINDS = {
    "pop": ("pop", "written", 24),
    "pop with band": ("pop", "band", 12),
    "bare tune": ("pop", "bare", 40),
    "game": ("games", "written", 24),
    "art song": ("songs", "written", 16),
    "chorale": ("chorales", "written", 12),
}


def make_clips(folder: Path, scores: Path, seed: int) -> None:
    """`scores` holds the folders of `KINDS`. Seeds 0 and 1 draw on different files."""
    font = Soundfont(SOUNDFONT, RATE_HZ)
    for kind, (library, lineup, count) in KINDS.items():
        paths = [p for p in sorted((scores / library).rglob("*")) if p.suffix in (".mid", ".mxl")]
        runs = map(readable_pieces, paths[seed % 2 :: 2])
        pieces = (max(own, key=lambda piece: len(piece.chords)) for own in runs if own)
        for number, piece in zip(range(count), pieces, strict=False):
            rng = Random(f"{kind} {seed} {number}")
            torch.manual_seed(rng.getrandbits(32))
            takes = [perform(piece, rng, CLIP_S, lineup) for _ in range(3)]
            song = max(takes, key=lambda take: sum(n.part == Part.LEAD for n in take.notes) >= 16)
            if kind == "chorale":
                song = replace(
                    song, programs={part: rng.choice(SUSTAINED) for part in song.programs}
                )
            dry, song, _ = render(song, font, rng)
            if not song.notes:
                continue
            wave = record(torch.from_numpy(dry)[None], RATE_HZ)
            path = folder / f"{kind}{number}.flac"
            write_audio(Audio(0.9 * wave / wave.abs().max(), RATE_HZ), path)
            last_s = min(CLIP_S, max(note.end_s for note in song.notes))
            truth = {
                "melody": [n[:3] for n in song.notes if n.part == Part.LEAD and n.start_s >= 0],
                "beats": [
                    b
                    for b in song.beats
                    if max(0, song.notes[0].start_s - 0.1) <= b.time_s < last_s
                ],
                "metre": song.metre,
                "key": song.key,
            }
            path.with_suffix(".json").write_text(json.dumps(truth), "utf-8")


def figures(sheet: LeadSheet, truth: dict) -> dict[str, float]:
    """Notes match within 80 ms in the tune's best octave, and beats within 70 ms."""
    found, true = {}, np.array(truth["melody"]).reshape(-1, 3)
    ours = np.array([note[:3] for note in sheet.melody]).reshape(-1, 3)
    if len(true) >= 8:
        found["melody"] = len(ours) and max(
            mir_eval.transcription.precision_recall_f1_overlap(
                true[:, :2], 2 ** (true[:, 2] / 12), ours[:, :2], 2 ** ((ours[:, 2] + shift) / 12),
                onset_tolerance=0.08, offset_ratio=None,
            )[2]
            for shift in (0, 12, -12)
        )  # fmt: skip
    times_s, numbers, chords = np.array(truth["beats"]).T
    for name, true_s, ours_s in (
        ("beats", times_s, sheet.beats_s),
        ("downbeats", times_s[numbers == 1], sheet.downbeats_s),
    ):
        inside = [time_s for time_s in ours_s if true_s[0] - 0.1 < time_s < true_s[-1] + 0.1]
        found[name] = len(inside) and mir_eval.beat.f_measure(true_s, np.array(inside), 0.07)
    found["tempo"] = abs((sheet.tempo_bpm or 0) * np.median(np.diff(times_s)) / 60 - 1) < 0.05
    found["metre"] = sheet.time_signature == truth["metre"]
    if truth["key"] >= 0:
        mode, tonic = divmod(truth["key"], 12)
        found["key"] = sheet.key == f"{PITCH_CLASSES[tonic]} {('major', 'minor')[mode]}"
    right = []
    for time_s, chord in zip(times_s[:-1] + 0.2, chords.astype(int), strict=False):
        if chord != SILENT:
            heard = next((parse_chord(c.symbol) for c in sheet.chords if c.end_s > time_s), None)
            right.append(bool(heard) and _triad(heard.pitch_classes) == _triad(chord_tones(chord)))
    found["bare"] = sheet.is_bare
    if sheet.is_bare and len(true):
        found |= harmony_figures(sheet, truth["melody"])
    return found | ({"chords": np.mean(right)} if right else {})


def harmony_figures(sheet: LeadSheet, tune: list) -> dict[str, float]:
    """For the true `tune`: the share of its time on a tone of the written triad, and on a triad of
    the sheet's key; and the changes of chord in a second.
    """
    chords = [(span, chord) for span in sheet.chords if (chord := parse_chord(span.symbol))]
    scale = {(7 * (key_signature(sheet.key or "C major") + step)) % 12 for step in range(-1, 6)}
    fitting_s = in_key_s = 0.0
    for start_s, end_s, pitch in tune:
        for span, chord in chords:
            shared_s = max(0, min(end_s, span.end_s) - max(start_s, span.start_s))
            fitting_s += shared_s * (pitch % 12 in chord.pitch_classes[:3])
            in_key_s += shared_s * scale.issuperset(chord.pitch_classes[:3])
    total_s = sum(min(end_s, sheet.duration_s) - start_s for start_s, end_s, _ in tune)
    changes = (len(chords) - 1) / sheet.duration_s
    return {"fit": fitting_s / total_s, "in key": in_key_s / total_s, "changes": changes}


def _triad(tones) -> tuple[int, bool]:
    return tones[0], (tones[1] - tones[0]) % 12 == 3


def summary(rows: list[tuple[str, LeadSheet, dict[str, float]]]) -> str:
    """A table by kind of clip, and by whether the sheet calls that figure doubtful."""
    doubts = {"melody": "melody", "beats": "tempo_bpm", "tempo": "tempo_bpm", "key": "key"}
    doubts |= {"downbeats": "time_signature", "metre": "time_signature", "chords": "chords"}
    doubts |= dict.fromkeys(("bare", "fit", "in key", "changes"), "chords")
    table = {kind: defaultdict(list) for kind in (*KINDS, "all", "unmarked", "doubtful")}
    for kind, sheet, found in rows:
        for name, value in found.items():
            for group in (
                kind,
                "all",
                "doubtful" if doubts[name] in sheet.doubtful else "unmarked",
            ):
                table[group][name].append(value)
    lines = [f"{'':14}" + "".join(f"{name:>12}" for name in doubts)]
    for kind, columns in table.items():
        cells = (f"{np.mean(own):.2f} ({len(own)})" if (own := columns[n]) else "" for n in doubts)
        lines.append(f"{kind:14}" + "".join(f"{cell:>12}" for cell in cells))
    return "\n".join(lines)


def score(folder: Path) -> str:
    rows = []
    for path in sorted(folder.glob("*.flac")):
        sheet, truth = (
            hear(read_audio(path)),
            json.loads(path.with_suffix(".json").read_text("utf-8")),
        )
        rows.append((path.stem.rstrip("0123456789"), sheet, figures(sheet, truth)))
    return summary(rows)


def cost(folder: Path) -> str:
    """Seconds to hear the clips joined into songs of three lengths; the best of three runs."""
    clips = torch.cat([read_audio(path).waveform for path in sorted(folder.glob("*.flac"))], dim=1)
    lines = []
    for length_s in (10, 180, 1800):
        audio, times_s = Audio(clips[:, : length_s * RATE_HZ].clone(), RATE_HZ), []
        for _ in range(3):
            forget_hearing()
            start_s = time.perf_counter()
            hear(audio)
            times_s.append(time.perf_counter() - start_s)
        lines.append(f"{audio.duration_s:.0f} s: {min(times_s):.2f} s")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["clips", "score", "cost"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scores", type=Path, help="holds pop, games, songs and chorales")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.action == "clips":
        make_clips(arguments.folder, arguments.scores, arguments.seed)
    else:
        print({"score": score, "cost": cost}[arguments.action](arguments.folder))
