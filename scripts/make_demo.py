"""Remakes the demo clips and pictures in mst_core/demo: python scripts/make_demo.py [NAME...]

With names, such as mst_demo_organ.ogg, it remakes only those files.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image

from mst_core import Audio, read_audio, restyle, write_audio
from mst_core.audio.conform import fade_out
from mst_core.audio.video import write_video
from mst_core.backbones.starter.mixing import play_arrangement
from mst_core.backbones.starter.voices import SYNTH_RATE_HZ
from mst_core.leadsheet import Arrangement, LeadSheet, Note, Track

_FILM_FPS = 24
DEMO = Path(__file__).parents[1] / "mst_core" / "demo"
EIGHTH_S = 0.28  # which makes 107 beats a minute
# Five bars in F major. Each has its chord, bass first, and its tune as (pitch, eighths).
BARS = [
    ((41, 57, 60, 65), [(72, 2), (69, 1), (72, 1), (77, 3), (76, 1)]),
    ((38, 57, 62, 65), [(74, 2), (69, 2), (77, 1), (76, 1), (74, 2)]),
    ((46, 58, 62, 65), [(70, 1), (72, 1), (74, 2), (79, 2), (77, 1), (74, 1)]),
    ((36, 55, 60, 64), [(76, 3), (72, 1), (67, 1), (70, 1), (69, 1), (67, 1)]),
    ((41, 57, 60, 65), [(69, 1), (72, 1), (77, 5)]),
]


def clip() -> Audio:
    def note(pitch: int, at: int, eighths: int, level: float) -> Note:
        start_s = 0.1 + at * EIGHTH_S
        return Note(start_s, start_s + eighths * EIGHTH_S - 0.02, pitch, level)

    parts: dict[str, list[Note]] = {"melody": [], "chords": [], "bass": []}
    for bar, ((bass, *chord), tune) in enumerate(BARS):
        at = 8 * bar
        for half in (at, at + 4):
            parts["bass"].append(note(bass, half, 4, 0.85 if half == at else 0.7))
            parts["chords"] += [note(pitch, half + 2, 2, 0.55) for pitch in chord]
        for pitch, eighths in tune:
            parts["melody"].append(note(pitch, at, eighths, 0.9))
            at += eighths
    duration_s = (8 * len(BARS) + 2) * EIGHTH_S
    tracks = tuple(Track(part, "piano", 0, tuple(notes)) for part, notes in parts.items())
    played = play_arrangement(Arrangement(LeadSheet(duration_s), tracks), duration_s)
    return fade_out(
        Audio(0.7 * played.waveform / played.waveform.abs().max(), played.sample_rate), 0.3
    )


def picture() -> Image.Image:
    """A sunny beach: sky, sun, clouds, sea, surf and sand."""
    y, x = np.mgrid[0:1:512j, 0:1.5:768j]
    canvas = np.zeros((*y.shape, 3))

    def paint(cover: np.ndarray, *colour: int) -> None:
        canvas[:] += np.clip(cover, 0, 1)[..., None] * (np.array(colour) - canvas)

    paint(y * 0 + 1, 50, 150, 245)
    paint(y / 0.6, 200, 235, 255)
    sun = np.hypot(x - 1.15, y - 0.18)
    paint(np.exp(-sun * 6), 255, 245, 190)
    paint((0.07 - sun) * 150, 255, 252, 220)
    for across, down, size in (
        (0.25, 0.2, 0.05),
        (0.34, 0.17, 0.06),
        (0.44, 0.21, 0.045),
        (0.75, 0.36, 0.03),
    ):
        paint(2 - 2 * np.hypot((x - across) / 2, y - down) / size, 255, 255, 255)
    paint((y - 0.52) * 300, 15, 120, 200)
    paint((y - 0.54) * 4.5, 50, 215, 205)
    depth = 1 / np.maximum(y - 0.48, 0.01)
    ripples = np.sin(9 * depth + 2 * np.sin(3 * x * depth**0.7))
    paint((y > 0.53) * (ripples - 0.8) * 1.5, 235, 250, 255)
    shore = y - 0.8 + 0.07 * x + 0.012 * np.sin(9 * x) + 0.005 * np.sin(31 * x)
    paint((shore + 0.03) * 40, 255, 255, 255)
    paint(shore * 150, 225, 195, 135)
    paint(shore * 9, 252, 226, 160)
    return Image.fromarray(canvas.round().astype(np.uint8))


def storm() -> Image.Image:
    """A thunderstorm at night: low cloud over a black sea, and lightning."""
    rng = np.random.default_rng(0)
    coarse = (Image.fromarray(rng.random((2 * n, n)).astype("f")) for n in (4, 8, 16, 48))
    layers = [np.array(layer.resize((768, 512), Image.Resampling.BICUBIC)) for layer in coarse]
    y, x = np.mgrid[0:1:512j, 0:1.5:768j]
    cloud = sum(layer / 2**octave for octave, layer in enumerate(layers)) / 2
    bolt = np.abs(x - 0.95 - np.cumsum(rng.normal(0, 0.004, 512))[:, None])
    flash = (np.exp(-bolt * 300) + 0.35 * np.exp(-bolt * 9)) * np.clip(8 * y - 0.6, 0, 1)
    sea = 0.12 * layers[3] * (1 + 3 * np.exp(-np.abs(x - 0.95) * 7))
    light = np.where(y < 0.72, 0.45 * cloud**2 + flash, sea)
    return Image.fromarray((light[..., None] * (205, 215, 255)).clip(0, 255).astype(np.uint8))


def write_film(sound: Audio, path: Path) -> None:
    """A slow pan across the picture, for as long as `sound` lasts."""
    still, count = picture(), round(_FILM_FPS * sound.duration_s)
    with TemporaryDirectory() as folder:
        silent = Path(folder, "silent.mp4")
        with av.open(str(silent), "w") as film:
            stream = film.add_stream("h264", _FILM_FPS, {"crf": "30"}, width=480, height=270)
            for index in range(count):
                left = 128 * index / count
                view = still.resize((480, 270), box=(left, 60, left + 640, 420))
                film.mux(stream.encode(av.VideoFrame.from_image(view)))
            film.mux(stream.encode())
        write_video(sound, path, silent)


def organ() -> Audio:
    """The first six seconds of the saved demo clip, restyled."""
    demo = read_audio(DEMO / "mst_demo.ogg")
    opening = Audio(demo.waveform[:, : 6 * demo.sample_rate], demo.sample_rate)
    return restyle(opening, "church organ").audio


WRITERS = {
    "mst_demo.ogg": lambda path: write_audio(clip(), path),
    "mst_demo.jpg": lambda path: picture().save(path, quality=92),
    "mst_demo_storm.jpg": lambda path: storm().save(path, quality=85),
    "mst_demo.mp4": lambda path: write_film(Audio(clip().waveform[:1], SYNTH_RATE_HZ), path),
    "mst_demo_organ.ogg": lambda path: write_audio(organ(), path),
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(WRITERS)
    if unknown := [name for name in names if name not in WRITERS]:
        raise SystemExit(f"{unknown[0]} is not a demo file; choose from {', '.join(WRITERS)}.")
    for name in names:
        WRITERS[name](DEMO / name)
