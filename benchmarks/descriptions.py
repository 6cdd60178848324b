"""How often descriptions are right: python benchmarks/descriptions.py [EXPERIMENT...]

Nothing here was tuned on: the seeds, the soundfont and the recordings are all held out.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from hearing import SOUNDFONT
from known_music import BANDS, band, line, piece
from quality import SET

from mst_core import Audio, EditSettings, describe_audio, hear, read_audio, restyle
from mst_core.features.clap import embed_audio, embed_texts
from mst_core.features.combine import is_same_tempo
from mst_core.features.describe import Description, style_words
from mst_core.features.spectrum import RATE_HZ
from mst_core.training.hearing.render import DEBIAN_SOUNDFONTS, Soundfont

# From Debian's wesnoth-1.16-music, singularity-music and fretsonfire-songs-*. For each: the files,
# one in how many is used, and the genres and instruments that count as right (model-labelled).
RECORDINGS = {
    "strings": ("wesnoth/1.16/data/core/music/*.ogg", 4, ("cinematic", "classical"),
                ("strings", "violin", "cello", "brass", "choir", "flute", "harp")),
    "electronic": ("singularity/music/*.ogg", 2, ("electronic", "ambient"), ("synthesizer",)),
    "metal": ("fretsonfire/data/songs/*/*/song.ogg", 2, ("metal", "rock"), BANDS["metal"].instruments),
}  # fmt: skip
Marks = dict[str, list[tuple[bool, bool]]]  # for each descriptor: (is right, is doubtful)


def facts(_: Path) -> dict:
    font, marks = Soundfont(SOUNDFONT, RATE_HZ), defaultdict(list)
    for seed in range(60):
        audio, known = piece(seed, font, 30)
        sheet = hear(audio)
        is_unsure = "tempo_bpm" in sheet.doubtful
        marks["tempo"].append((_same_tempo(sheet.tempo_bpm, known["tempo_bpm"]), is_unsure))
        exact = abs((sheet.tempo_bpm or 0) / known["tempo_bpm"] - 1) < 0.04
        marks["tempo, in the same octave"].append((exact, is_unsure))
        for name in ("key, all", "key, modal" if known["is_modal"] else "key, major or minor"):
            marks[name].append((sheet.key == known["key"], "key" in sheet.doubtful))
        is_right = sheet.time_signature == known["time_signature"]
        marks["metre"].append((is_right, "time_signature" in sheet.doubtful))
        audio, known = line(seed, font)
        sheet = hear(audio)
        is_right = _same_tempo(sheet.tempo_bpm, known["tempo_bpm"])
        marks["tempo of a short solo line"].append((is_right, "tempo_bpm" in sheet.doubtful))
    return _summary(marks)


def words(share: Path) -> dict:
    font, marks = Soundfont(DEBIAN_SOUNDFONTS[1], 44_100), defaultdict(list)

    def mark(audio: Audio, origin: str, genres: tuple, instruments: tuple) -> Description:
        read = describe_audio(audio)
        if genres:
            marks[f"style, {origin}"].append((read.style in genres, "style" in read.doubtful))
        right = read.instruments[0] in instruments
        marks[f"instrument, {origin}"].append((right, "instruments" in read.doubtful))
        marks["no singing"].append(("vocals" not in read.instruments, False))
        marks["is music"].append((bool(read.style_prompt), False))
        return read

    for style, players in BANDS.items():
        for seed in range(0, 12, 2):
            audio, known = band(style, seed, font)
            read = mark(audio, "rendered", players.genres, players.instruments)
            moods = ("calm", "cheerful") if "major" in known["key"] else ("melancholic", "tense")
            marks["mood"].append((read.mood == moods[bool(players.drums)], "mood" in read.doubtful))
            marks["drums"].append((("drums" in read.instruments) == bool(players.drums), False))
    for style, (_, _, genres, instruments) in RECORDINGS.items():
        for audio in _recordings(share, style):
            mark(audio, "real", genres, instruments)
    return _summary(marks)


def style(share: Path) -> dict:
    """A hit is as in quality.py. `shuffled` judges each result by every reference in turn."""
    font, styles = Soundfont(DEBIAN_SOUNDFONTS[1], 44_100), list(SET["styles"])
    references = [(name, band(name, seed, font)[0]) for name in styles for seed in (0, 2, 4, 6)]
    for name in RECORDINGS:
        references += [(name, a) for _, a in zip(range(3), _recordings(share, name), strict=False)]
    listener = torch.stack([embed_texts(w) for w in (SET["styles"] | SET["not_music"]).values()])
    songs = [_excerpt(read_audio(share / name), at_s, 10) for name, at_s in SET["clips"].items()]
    filed = defaultdict(list)
    for seed, (_, reference) in enumerate(references):
        song = songs[seed % len(songs)]
        result = restyle(song, style_words(reference), EditSettings(seed=seed)).audio
        for name, audio in (("results", result), ("references", reference), ("songs", song)):
            filed[name].append((listener @ embed_audio(audio)).argmax(dim=0))
    asked = torch.tensor([styles.index(name) for name, _ in references])
    hits = {name: (torch.stack(rows) == asked[:, None]).float() for name, rows in filed.items()}
    parts = {name: hits["results"][asked == index] for index, name in enumerate(styles)}
    parts |= {"rendered": hits["results"][:32], "real": hits["results"][32:]}
    parts["shuffled"] = (torch.stack(filed["results"])[..., None] == asked).float()
    return {name: round(float(rows.mean()), 2) for name, rows in (hits | parts).items()}


def _same_tempo(found: float | None, known: float) -> bool:
    return bool(found) and is_same_tempo(found, known)


def _recordings(share: Path, style: str) -> Iterator[Audio]:
    """40 s from the middle of each."""
    pattern, every, *_ = RECORDINGS[style]
    for path in sorted((share / "games").glob(pattern))[::every]:
        stems = [path, path.with_name("guitar.ogg")] if style == "metal" else [path]
        whole = [read_audio(stem) for stem in stems]
        if whole[0].duration_s > 45:
            parts = [_excerpt(stem, whole[0].duration_s / 2 - 20, 40) for stem in whole]
            yield Audio(sum(part.waveform for part in parts), whole[0].sample_rate)


def _excerpt(audio: Audio, start_s: float, duration_s: float) -> Audio:
    start, size = round(start_s * audio.sample_rate), round(duration_s * audio.sample_rate)
    return Audio(audio.waveform[:, start : start + size].clone(), audio.sample_rate)


def _summary(marks: Marks) -> dict:
    def share(right: np.ndarray) -> str:
        return f"{right.sum()}/{len(right)}"

    columns = {name: np.array(rows).T for name, rows in marks.items()}
    return {
        name: f"{share(right)}; unmarked {share(right[~doubt])}; doubtful {share(right[doubt])}"
        for name, (right, doubt) in columns.items()
    }


def main() -> None:
    experiments = {run.__name__: run for run in (facts, words, style)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=["facts"], help=", ".join(experiments))
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages are"
    )
    arguments = parser.parse_args()
    for name in arguments.experiments:
        print(json.dumps(experiments[name](arguments.share), indent=1), flush=True)


if __name__ == "__main__":
    main()
