"""The dataset behind docs/results.md: python benchmarks/results_dataset.py PHOTOS -o DATASET

Ten seconds each of game music from Debian, with the labels in results_dataset.json. The validation
split is the recordings of validation.json, on which the defaults were tuned, and the test split is
16 others. PHOTOS is the folder of photographs that pictures.json names: Debian's own pictures
would not do, as the shipped adapter was trained on them.
"""

import argparse
import json
from pathlib import Path

from mst_core import Audio, read_audio, write_audio
from mst_core.data.dataset import Triplet, write_dataset
from mst_core.features.picture import open_picture
from mst_core.files import atomic

LABELS, TUNED_ON = (
    json.loads(Path(__file__).with_name(f"{name}.json").read_text())
    for name in ("results_dataset", "validation")
)
START_S, LENGTH_S = 20, 10
LABELLED_BY = "model: a language model, from CLAP's tags"


def triplet(split: str, name: str, share: Path, photos: Path, folder: Path) -> Triplet:
    genre, photo, text = LABELS[split][name]
    path = Path(name)
    is_stem = path.stem in ("song", "guitar")  # two tracks of the song that their folder names
    song = path.parent.name if is_stem else path.stem
    label = f"{song}-{path.stem}" if is_stem else song
    audio, image = folder / "audio" / f"{label}.flac", folder / "images" / f"{label}.png"
    whole, start_s = read_audio(share / name), TUNED_ON["clips"].get(name, START_S)
    rate = whole.sample_rate
    clip = whole.waveform[:, start_s * rate : (start_s + LENGTH_S) * rate]
    write_audio(Audio(clip / max(1.0, float(clip.abs().max())), rate), audio)
    with atomic(image) as scratch:
        open_picture(photos / photo).save(scratch, "PNG")
    return Triplet(
        label, audio, image, text, genre, split, text, LABELLED_BY, LABELLED_BY, song, name
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages are"
    )
    arguments = parser.parse_args()
    triplets = [
        triplet(split, name, arguments.share, arguments.photos, arguments.output)
        for split in ("validation", "test")
        for name in LABELS[split]
    ]
    write_dataset(arguments.output, triplets)
    print(f"{arguments.output}: {len(triplets)} clips")


if __name__ == "__main__":
    main()
