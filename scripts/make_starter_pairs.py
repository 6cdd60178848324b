"""Makes the shipped adapter's dataset: python scripts/make_starter_pairs.py DIR

Pictures come from Debian's packages, and music is composed and rendered here. Which music suits
which picture, in starter_pictures.json, is model-labelled. docs/adapters.md has the whole recipe.
"""

import argparse
import io
import itertools
import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from tqdm import tqdm

from mst_core import Audio, write_audio
from mst_core.backbones.starter.backbone import load_starter
from mst_core.backbones.starter.latent import PARTS, TRAIT_SIZES, by_trait
from mst_core.backbones.starter.palette import INSTRUMENTS, KITS, TRAITS
from mst_core.data.dataset import Triplet, write_dataset
from mst_core.features.picture import colour_and_light
from mst_core.training.hearing.compose import compose
from mst_core.training.hearing.render import DEBIAN_SOUNDFONTS, Soundfont, render
from mst_core.training.hearing.song import Part

LABELS = json.loads(Path(__file__).with_name("starter_pictures.json").read_text())
VIEWS = 72  # of a subject with a full share
CLIPS, CLIP_S, RATE_HZ = 5, 4.0, 22_050  # for each caption
SIDE = 224
SAW_LEAD = 81  # stands in for the starter's own synthesiser patches
DARK, BRIGHT = 0.2, 0.66  # valences by colour and light


def pictures(share: Path, sources: dict[str, str]) -> list[Image.Image]:
    files = []
    for source, patterns in sources.items():
        folder = share / LABELS["folders"][source]
        if not folder.is_dir():
            raise SystemExit(f"{folder} does not exist; docs/adapters.md lists the packages.")
        for pattern in patterns.split():
            if source == "gcompris":
                name, numbers = pattern.split(":")
                files += [archived(folder / f"{name}.rcc")[int(n)] for n in numbers.split(",")]
            else:
                paths = folder.glob(pattern + "/screenshot.*" * (source == "plasma"))
                files += [p.read_bytes() for p in sorted(paths) if p.suffix in (".png", ".jpg")]
    return [trimmed(Image.open(io.BytesIO(file))) for file in dict.fromkeys(files)]


def trimmed(picture: Image.Image) -> Image.Image:
    picture.thumbnail((640, 640))
    picture = picture.convert("RGBA")
    return picture.crop(picture.getbbox())


@cache
def archived(path: Path) -> list[bytes]:
    """The WebP files in a Qt resource file, which stores them as they are."""
    data = path.read_bytes()
    return [
        data[found.start() : found.start() + 8 + int.from_bytes(found[1], "little")]
        for found in re.finditer(rb"RIFF(....)WEBP", data, re.DOTALL)
    ]


def is_cut_out(picture: Image.Image) -> bool:
    return np.asarray(picture)[..., 3].mean() < 240


def view(picture: Image.Image, backdrops: list[Image.Image], rng: Random) -> Image.Image:
    """A part of a scene, or a cut-out before a blurred one; sometimes in poor light."""
    if is_cut_out(picture):
        backdrop = crop(rng.choice(backdrops), rng).filter(ImageFilter.GaussianBlur(12))
        plain = Image.new("RGBA", backdrop.size, (*[rng.randint(60, 255)] * 3, 255))
        seen = Image.blend(backdrop, plain, rng.random())
        size = round(SIDE * rng.uniform(0.75, 1))
        thing = ImageOps.contain(picture.rotate(rng.uniform(-12, 12), expand=True), (size, size))
        seen.alpha_composite(thing, tuple(rng.randint(0, SIDE - side) for side in thing.size))
    else:
        seen = crop(picture, rng)
    seen = ImageOps.mirror(seen) if rng.random() < 0.5 else seen
    light = rng.uniform(0.25, 0.5) if rng.random() < 0.2 else rng.uniform(0.85, 1.2)
    seen = ImageEnhance.Color(seen.convert("RGB")).enhance(min(1.3, rng.uniform(0, 3)))
    return ImageEnhance.Brightness(seen).enhance(light)


def crop(picture: Image.Image, rng: Random) -> Image.Image:
    width, height = (side * rng.uniform(0.55, 1) for side in picture.size)
    left, top = rng.uniform(0, picture.width - width), rng.uniform(0, picture.height - height)
    return picture.resize((SIDE, SIDE), box=(left, top, left + width, top + height))


def caption(subject: dict, picture: Image.Image) -> str:
    valence, music = colour_and_light(picture)[0], subject["music"]
    if subject.get("moodless") or DARK < valence < BRIGHT:
        return music
    return f"bright {music}" if valence >= BRIGHT else f"dark {subject.get('gloomy', music)}"


def clip(text: str, font: Soundfont, rng: Random) -> Audio:
    """A new piece, on the instruments that the starter would choose for `text`."""
    starter = load_starter()
    logits = by_trait(starter.director(torch.zeros(1, sum(TRAIT_SIZES)), starter.tokens(text))[0])
    band = {name: rng.choices(TRAITS[name], x.softmax(0).tolist())[0] for name, x in logits.items()}
    programs = [INSTRUMENTS[band[part]].program for part in (*PARTS, "chords")]
    programs = [SAW_LEAD if program is None else program for program in programs]
    parts = {Part.LEAD, Part.CHORDS, Part.BASS} | (
        {Part.DRUMS} if band["groove"] != "none" else set()
    )
    songs = (compose(rng, CLIP_S) for _ in itertools.count())
    song = next(song for song in songs if {note.part for note in song.notes} == parts)
    song = replace(song, programs=dict(enumerate([*programs, KITS[band["kit"]]])))
    wave = torch.from_numpy(render(song, font, rng).wave)[None]
    return Audio(0.8 * wave / wave.abs().max(), RATE_HZ)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages are"
    )
    arguments = parser.parse_args()
    folder, font = arguments.folder, Soundfont(DEBIAN_SOUNDFONTS[0], RATE_HZ)
    subjects = LABELS["subjects"]
    found = {name: pictures(arguments.share, one["pictures"]) for name, one in subjects.items()}
    backdrops = [
        picture for group in found.values() for picture in group if not is_cut_out(picture)
    ]
    (folder / "images").mkdir(parents=True, exist_ok=True)
    triplets = []
    for name, subject in tqdm(subjects.items(), unit="subject"):
        rng, group = Random(name), found[name]
        rng.shuffle(group)
        held_out = len(group) // 12
        # Photographs are what users bring, and are the fewer, so each is seen more often.
        turns = [*group[held_out:], *(p for p in group[held_out:] if not is_cut_out(p))]
        count = round(VIEWS * subject.get("share", 1))
        chosen = group[:held_out] + [turns[index % len(turns)] for index in range(count)]
        for index, picture in enumerate(chosen):
            seen, split = (
                view(picture, backdrops, rng),
                "validation" if index < held_out else "train",
            )
            text, take = caption(subject, seen), CLIPS if index < held_out else index % CLIPS
            key, song = (re.sub(r"\W+", "-", x) for x in (f"{name} {index}", f"{text} {take}"))
            image, audio = folder / "images" / f"{key}.png", folder / "audio" / f"{song}.flac"
            seen.save(image, compress_level=1)
            if not audio.exists():
                write_audio(clip(text, font, Random(song)), audio)
            triplets.append(Triplet(key, audio, image, text, "", split, text, "model", "", song))
    write_dataset(folder, triplets)
    print(f"{len(triplets)} pairs from {sum(map(len, found.values()))} pictures are in {folder}.")


if __name__ == "__main__":
    main()
