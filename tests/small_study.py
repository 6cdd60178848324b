"""Small studies, and the server as a process of its own."""

import csv
import re
import subprocess
import sys
from contextlib import contextmanager

from PIL import Image, PngImagePlugin
from support import ROOT, tones

from mst_core import Audio, write_audio

SYSTEMS = ("flowedit", "sdedit", "inversion")
MARKUP = '=1+1 <img src=x onerror=document.title=1> "harp", été'
COLUMNS = ["item", "system", "session", "text", "image", "source", "result"]


def save_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([COLUMNS, *rows])
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def save_media(folder):
    """Each system's files differ in every way but content that could tell it from the others."""
    write_audio(tones([60, 64], 0.25), folder / "source.flac")
    Image.new("RGB", (96, 64), "orange").save(folder / "style.jpg")
    for index, (system, sound, picture) in enumerate(
        zip(SYSTEMS, ("flac", "wav", "mp3"), ("png", "jpg", "webp"), strict=True)
    ):
        rate = (22_050, 44_100, 16_000)[index]
        wave = tones([60 + index], 0.5 + index / 10, rate).waveform.repeat(1 + index % 2, 1)
        write_audio(Audio(wave / 4**index, rate), folder / f"{system}.{sound}", f"method={system}")
        workflow, exif = PngImagePlugin.PngInfo(), Image.Exif()
        workflow.add_text("workflow", system)
        exif[0x010E] = system
        colour = [255 * (channel == index) for channel in range(3)]  # red, green, blue
        Image.new("RGB", (40 + 20 * index,) * 2, tuple(colour)).save(
            folder / f"{system}.{picture}", pnginfo=workflow, exif=exif
        )
        yield system, f"{system}.{sound}", f"{system}.{picture}"


def save_tables(folder, items=4):
    """A table of sounds in two sessions, and one of pictures."""
    media = list(save_media(folder))
    sounds = [
        [f"item{item}", system, session, MARKUP, "style.jpg", "source.flac", sound]
        for session in ("text", "text+picture")
        for item in range(items)
        for system, sound, _ in media
    ]
    pictures = [
        [f"item{item}", system, "text", MARKUP, "", "source.flac", picture]
        for item in range(items)
        for system, _, picture in media
    ]
    return save_table(folder / "sounds.csv", sounds), save_table(folder / "pictures.csv", pictures)


@contextmanager
def serving(study, port=0):
    """Yields the process and its address. What it prints is in `process.stdout`."""
    command = [sys.executable, "-m", "mst_core", "study", "serve", study.folder, f"--port={port}"]
    with subprocess.Popen(
        command, cwd=ROOT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        try:
            line = process.stdout.readline()
            found = re.match(r"Serving at (http://127\.0\.0\.1:\d+) ", line)
            assert found, line
            yield process, found[1]
        finally:
            process.kill()
