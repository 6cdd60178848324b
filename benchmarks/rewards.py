"""Whether rewards are learned and followed: python benchmarks/rewards.py WORK [PART...]

The parts are `preferences`, `untrained`, `balance` and `tuning`.
The photographs are Debian's mate-backgrounds. The preferences follow the rule in
tests/known_preferences.py, and the captions below are model-labelled.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from mst_core.data.table import write_table
from mst_core.evaluate.picture_scores import score_pictures
from mst_core.features.picture import open_picture
from mst_core.features.vision import pixels, read_texts, see
from mst_core.painting.rewards.axes import ENCODERS
from mst_core.painting.rewards.pipeline import generate_pictures, load_pipeline
from mst_core.painting.rewards.ranking import rank_pictures
from mst_core.painting.rewards.storage import load_rewards
from mst_core.painting.rewards.untrained import look_match, looks
from mst_core.training.rewards.preferences import train_rewards
from mst_core.training.rewards.settings import RewardSettings, TuneSettings
from mst_core.training.rewards.tuning import train_image_loras

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import known_preferences as known
from tiny_image import save_tiny_pipeline

OTHER_WORDINGS = ("{} light over a quiet valley", "an album sleeve that looks {}")
MUSIC = ("calm folk", "cheerful pop", "sad classical", "fierce metal")
# What each photograph shows, and how it looks.
CAPTIONS = {
    "Aqua": ("a drop splashing into water", "cool silver-blue light, smooth and still"),
    "Blinds": ("the ribs of a large leaf", "luminous lime green, in even stripes"),
    "Dune": ("dry grass on a dune by the sea", "golden and windswept under pale blue"),
    "FreshFlower": ("the petals of a gerbera", "a blaze of deep red and orange"),
    "Garden": ("a marigold in a garden", "crimson and amber, warm and cheerful"),
    "GreenMeadow": ("young shoots of grass", "fresh spring green, dense and lively"),
    "LadyBird": ("a ladybird on a stem", "soft olive green, dotted with lilac"),
    "RainDrops": ("raindrops on leaves", "deep emerald shade, wet and cool"),
    "Storm": ("storm clouds over a motorway", "brooding slate blue, dim and bleak"),
    "TwoWings": ("the last seeds of a dandelion", "a dusky blur of orange, hazy and tender"),
    "Wood": ("planks of a wooden deck", "bleached off-white, plain and airy"),
    "YellowFlower": ("a yellow daisy", "blazing yellow against black"),
}


def preferences(work: Path) -> None:
    photos = sorted(known.PHOTOS.iterdir())
    strangers = photos[::3]
    taught = known.crops(work / "crops", 3, 224, [p for p in photos if p not in strangers])
    new = known.crops(work / "crops", 3, 224, strangers)
    pairs = known.by_the_rule(taught, 1000)
    table = known.write_preferences(work / "rule.csv", emotion=pairs, content=known.shuffled(pairs))
    print("emotion follows the rule, and content has the same pairs with shuffled labels")
    print(*train_rewards(table, work / "rewards").values(), sep="\n")
    few = known.write_preferences(work / "few.csv", creativity=pairs[:100])
    print(*train_rewards(few, work / "rewards").values())

    opened = {path: pixels(open_picture(path)).permute(2, 0, 1) for path in new}
    with torch.no_grad():
        seen = {path: see([picture], "clip") for path, picture in opened.items()}
    for name, wordings in (("the same", known.WORDINGS), ("new", OTHER_WORDINGS)):
        tests = known.by_the_rule(new, 500, wordings, seed=1)
        read = {text: read_texts([text], "clip") for text in {text for text, *_ in tests}}
        scorers = {
            axis: lambda text, path, model=model: model(text, *seen[path])
            for axis, model in load_rewards(work / "rewards").items()
        }
        for axis, score in scorers.items():
            right = [bool(score(read[text], a) > score(read[text], b)) for text, a, b in tests]
            print(f"{axis}, on crops of 4 other photographs, {name} wordings: {np.mean(right):.0%}")


def untrained(_: Path) -> None:
    paths = [known.PHOTOS / f"{name}.jpg" for name in CAPTIONS]
    pictures = [pixels(open_picture(path)).permute(2, 0, 1) for path in paths]
    measured = torch.stack([*map(looks, pictures)])
    subjects, moods = zip(*CAPTIONS.values(), strict=True)
    both = [", ".join(captions) for captions in CAPTIONS.values()]
    for encoder in ENCODERS:
        with torch.no_grad():
            meanings = see(pictures, encoder)[1]
        for kind, texts in (("subjects", subjects), ("looks", moods), ("both", both)):
            read = read_texts(texts, encoder)
            scores = read @ meanings.T
            if encoder == "vit":
                scores += torch.stack([look_match(text, measured) for text in read])
            beaten = (scores.diag()[:, None] > scores).sum(1)
            print(f"{encoder}, captions of {kind}: first for {int((beaten == 11).sum())} of 12")


def balance(_: Path) -> None:
    """Under the labels that each of `MUSIC` gets."""
    rng = np.random.default_rng(1)
    noises = [Image.fromarray(rng.integers(0, 256, (n, n, 3), np.uint8)) for n in (64, 224, 512)]
    for name, pictures in (("photographs", sorted(known.PHOTOS.iterdir())), ("noise", noises)):
        found = [score_pictures(pictures, caption=caption).per_picture for caption in MUSIC]
        values = np.array([[one["balance"].value for one in each] for each in found])
        best = values.max(axis=0)
        print(
            f"{name}: mean {values.mean():.2f}, least {values.min():.3f}, most {values.max():.3f}"
        )
        print(f"  under the music that suits each best: {best.min():.3f} to {best.max():.3f}")


def tuning(work: Path) -> None:
    crops = known.crops(work / "small", 6, 32)
    pairs = known.by_the_rule(crops, 2000)
    table = known.write_preferences(work / "small.csv", emotion=pairs)
    settings = RewardSettings("vit", side=32, folds=2)
    print(*train_rewards(table, work / "small-reward", settings).values())
    pipeline = load_pipeline(_taught_pipeline(work / "pipeline", list(crops)))
    texts = [f"a dark picture, number {number}" for number in range(40)]
    rows = [(str(path.absolute()), texts[i % 40]) for i, path in enumerate(crops)]
    write_table(work / "pictures.csv", ("image", "text"), rows)
    for weight in (None, 0, 0.3, 0.5, 0.7):
        loras = {}
        if weight is not None:
            (tuned,) = train_image_loras(
                pipeline,
                work / "pictures.csv",
                work / "small-reward",
                work / f"lora-{weight}",
                {"emotion": weight},
                TuneSettings(steps=60, learning_rate=1e-2, rows=8, sampler_steps=4, cfg=1),
            ).values()
            print(tuned)
            loras = {tuned.path: 1.0}
        text = "dark cover art"
        painted = generate_pictures(pipeline, [text] * 24, loras, steps=8, cfg=1, seed=100)
        scores = np.array(rank_pictures(painted, text, work / "small-reward").scores)
        if weight is None:
            untuned = scores
        gains = scores - untuned
        print(
            f"weight {weight}, 24 pictures for a new text: reward {gains.mean():+.3f} "
            f"± {gains.std() / 24**0.5:.3f}, brightness {np.mean(painted) / 255:.3f}"
        )


def _taught_pipeline(folder: Path, crops: list[Path]) -> Path:
    """The tests' tiny model, taught for a minute to paint 16-pixel crops, whatever the text."""
    from diffusers import DDPMScheduler

    if (folder / "taught").exists():
        return folder / "taught"
    pipeline = load_pipeline(save_tiny_pipeline(folder / "random"))
    vae, unet = pipeline.vae, pipeline.unet
    pictures = torch.stack([pixels(Image.open(path).resize((16, 16))) for path in crops])
    pictures = 2 * pictures.permute(0, 3, 1, 2) - 1
    schedule = DDPMScheduler.from_config(pipeline.scheduler.config)
    tokens, _, pooled, _ = pipeline.encode_prompt(["a dark picture"] * 16)
    added = {"text_embeds": pooled, "time_ids": torch.tensor([[16.0, 16, 0, 0, 16, 16]] * 16)}
    torch.manual_seed(0)

    def rebuilding(batch: torch.Tensor) -> torch.Tensor:
        return (vae(batch).sample - batch).square().mean()

    def denoising(batch: torch.Tensor) -> torch.Tensor:
        noise, times = torch.randn_like(batch), torch.randint(1000, (16,))
        noisy = schedule.add_noise(batch, noise, times)
        return (unet(noisy, times, tokens, added_cond_kwargs=added).sample - noise).square().mean()

    def teach(model: torch.nn.Module, loss: Callable, rows: torch.Tensor, steps: int) -> None:
        optimizer = torch.optim.Adam(model.requires_grad_().parameters(), fused=True)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = 3e-3 * min(step / 20, 1 - step / steps)
            optimizer.zero_grad()
            loss(rows[torch.randint(len(rows), (16,))]).backward()
            optimizer.step()
        model.requires_grad_(False)

    teach(vae, rebuilding, pictures, 250)
    latents = vae.encode(pictures).latent_dist.mode()
    vae.register_to_config(scaling_factor=1 / float(latents.std()))
    teach(unet, denoising, latents / latents.std(), 500)
    pipeline.save_pretrained(folder / "taught")
    return folder / "taught"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (preferences, untrained, balance, tuning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for crops, caches and weights")
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.work)
