"""A dataset of a few tones and colours, and a quick stand-in for ViT."""

import torch
from PIL import Image
from support import seeded, tones

from mst_core import write_audio
from mst_core.data.dataset import Triplet, write_dataset

KINDS = (("red", "{heavy metal & all}", (45, 52)), ("blue", "{harp & all}, {calm & all}", (72, 76)))
SPLITS = ("train", "train", "train", "validation")


def write_pairs(folder):
    """Six to train on and two to validate, of two kinds."""
    triplets = []
    for colour, text, pitches in KINDS:
        audio = folder / f"{colour}.flac"
        write_audio(tones(pitches, harmonics=4, decay=2), audio)
        for index, split in enumerate(SPLITS):
            picture = Image.new("RGB", (8, 8), colour)
            picture.putpixel((index, 0), (0, 90, 0))
            picture.save(image := folder / f"{colour}{index}.png")
            triplets.append(Triplet(image.stem, audio, image, text, "pop", split))
    write_dataset(folder, triplets)
    return folder


def by_colour(picture):
    pixels = torch.tensor(list(picture.resize((4, 4)).tobytes())) / 255
    return pixels @ torch.randn(48, 768, generator=seeded())


def random_adapter(core, mount, encoders=None, trained=True):
    """`core(name)` imports from the copy of the package that `mount` comes from."""
    network, vision = core("backbones.adapter.network"), core("features.vision")
    models, widths = encoders or ({"vit": vision.VIT_MODEL}, {"vit": 768})
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        adapter = network.CrossAdapter(network.AdapterLayout.on(mount, models, widths, 2))
        if trained:
            adapter.values.reset_parameters()
    return adapter


def hooks_on(network):
    return sum(len(m._forward_hooks) + len(m._forward_pre_hooks) for m in network.modules())
