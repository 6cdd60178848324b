"""Makes the shipped adapter: PYTHONPATH=benchmarks python scripts/train_starter_adapter.py SHARE

SHARE holds the packages that starter_pictures.json draws on; the adapter's CREDITS.md lists them.

No music is needed. The adapter is distilled: shown a picture, the director should choose what it
chooses when it is told that picture's reading, with a tone, register and room that follow the
light and the depth of view. Most examples are stand-ins, in which a real picture's features are
moved towards one of CLIP's texts and one of ViT's classes.
"""

import argparse
import copy
import json
from collections.abc import Mapping, Sequence
from itertools import batched, repeat
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from picture_files import archived, open_listed
from PIL import Image, ImageEnhance
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from mst_core import load_starter
from mst_core.backbones.adapter.choice import SHIPPED
from mst_core.backbones.adapter.mount import ImageKeysValues
from mst_core.backbones.adapter.network import AdapterLayout, CrossAdapter
from mst_core.backbones.adapter.storage import save_adapter
from mst_core.backbones.starter import lexicon
from mst_core.backbones.starter.attention import mount_starter
from mst_core.backbones.starter.director import softmax_by_trait
from mst_core.backbones.starter.latent import TRAIT_SIZES, by_trait
from mst_core.backbones.starter.palette import TRAITS
from mst_core.features import reading
from mst_core.features.clip import load_clip
from mst_core.features.picture import colour_and_light
from mst_core.features.scenes import SCENES
from mst_core.features.text import TEXT_WIDTH, embed_tokens
from mst_core.features.vision import VIT_MODEL, picture_encoders
from mst_core.training.starter.captions import describe_a_style
from mst_core.training.starter.train_director import trait_odds
from mst_core.weights import pretrained

BATCH, TOKENS, LEARNING_RATE = 64, 4, 3e-3
ENCODERS = ("clip+vit", "clip", "clip+vit", "vit")  # in turn, so that either works alone
REAL_SHARE, DIMMED_SHARE = 0.15, 0.25
AMBIENCE = ("tone", "register", "space")  # which a genre leaves to the picture
# Log odds for each option: for a unit of valence by light, and for a unit of depth of view.
BY_LIGHT = {"tone": {"dark": -9, "warm": -2, "bright": 5, "brilliant": 6}, "register": {"low": -5}}
BY_DEPTH = {"space": {"dry": -5, "room": -5, "hall": 4, "cathedral": 1}}


class Seen(NamedTuple):
    """Pictures, one to a row."""

    clip: Tensor
    vit: Tensor
    light: Tensor  # valence and energy by colour and light


class Material(NamedTuple):
    pictures: Seen
    classifier: nn.Linear  # ViT's
    depth: Tensor  # CLIP's direction from a close-up to a wide view


class Words(NamedTuple):
    """What a user may type beside a picture."""

    text: str
    odds: Tensor  # for each option
    decides: Tensor  # true for the options of the traits that the words settle


def picture_names(share: Path) -> list[str]:
    counts = json.loads(Path(__file__).with_name("starter_pictures.json").read_text())
    names = []
    for pattern, count in counts.items():
        if pattern.endswith(".rcc"):  # the small ones are buttons and pieces of puzzles
            files = enumerate(archived(share / pattern))
            found = [f"{pattern}#{number}" for number, file in files if len(file) > 12_000]
        else:
            found = sorted(path.relative_to(share).as_posix() for path in share.glob(pattern))
        if not found:
            raise SystemExit(f"{share} holds no {pattern}; see the adapter's CREDITS.md.")
        names += Random(pattern).sample(found, min(count, len(found)))
    return names


def sometimes_dimmed(picture: Image.Image, rng: Random) -> Image.Image:
    if rng.random() >= DIMMED_SHARE:
        return picture
    picture = ImageEnhance.Color(picture).enhance(rng.uniform(0.2, 1))
    return ImageEnhance.Brightness(picture).enhance(rng.uniform(0.25, 0.55))


def gather(share: Path) -> Material:
    from transformers import ViTForImageClassification

    rows = []
    for name in tqdm(picture_names(share), unit="picture"):
        picture = sometimes_dimmed(open_listed(share, name), Random(name))
        features = [encoder.embed(picture) for encoder in picture_encoders().values()]
        rows.append((*features, torch.tensor(colour_and_light(picture))))
    near, far = load_clip().embed_texts(["a close-up", "a vast wide view"])
    classifier = pretrained(ViTForImageClassification, VIT_MODEL).classifier
    return Material(Seen(*map(torch.stack, zip(*rows, strict=True))), classifier, far - near)


def draw_pictures(material: Material, count: int) -> Seen:
    """Real pictures, and stand-ins for every scene in each real picture's medium and light."""
    real, is_real = material.pictures, torch.rand(count, 1) < REAL_SHARE
    rows = torch.randint(len(real.clip), (2, count))
    shares = torch.rand(2, count, 1) * torch.tensor([0.8, 0.5])[:, None, None]
    clip, vit, light = (x.mean(0) + (shares * (x[rows] - x.mean(0))).sum(0) for x in real)
    scenes = torch.randint(len(SCENES), (count,))
    texts = reading.text_embeddings()[: len(reading.EXAMPLES)]
    examples = reading.by_scene(torch.eye(len(texts))).T[scenes].multinomial(1)[:, 0]
    clip += (0.25 + 0.35 * torch.rand(count, 1)) * (texts[examples] - texts.mean(0))
    # What a picture holds beyond the texts is unknown, so noise teaches the adapter to ignore it.
    clip = functional.normalize(clip + 0.015 * torch.randn_like(clip))
    classes = reading.scenes_by_vit(torch.eye(material.classifier.out_features))
    prototypes = material.classifier.weight[(classes.T[scenes] ** 3).multinomial(1)[:, 0]]
    vit += 16 * torch.rand(count, 1) * functional.normalize(prototypes)
    vit += 0.5 * torch.randn_like(vit)
    made = clip, vit, light
    return Seen(*(torch.where(is_real, x[rows[0]], y) for x, y in zip(real, made, strict=True)))


def read(seen: Seen, classifier: nn.Linear, encoder: str) -> list[str]:
    """Each picture's prompt, as `read_picture` writes it."""
    chances = {
        "clip": reading.scenes_by_clip(seen.clip),
        "vit": reading.scenes_by_vit(classifier(seen.vit).softmax(dim=1)),
    }
    scenes = reading.vote({name: chances[name] for name in encoder.split("+")}).argmax(dim=1)
    mood = reading.mood_by_clip(seen.clip) if "clip" in encoder else None
    feelings = reading.feelings(scenes, seen.light, mood).tolist()
    return [reading.prompt_for([s], *f) for s, f in zip(scenes.tolist(), feelings, strict=True)]


def ambience(seen: Seen, material: Material) -> Tensor:
    """(pictures, options): log odds for what the reading's words leave unsaid."""
    usual = material.pictures
    light = 2 * (seen.light[:, :1] - usual.light[:, 0].mean())
    depth = (20 * (seen.clip - usual.clip.mean(0)) @ material.depth).tanh()[:, None]
    return light * as_options(BY_LIGHT) + depth * as_options(BY_DEPTH)


def as_options(values: Mapping[str, Mapping[str, float]]) -> Tensor:
    listed = (values.get(trait, {}).get(one, 0) for trait, own in TRAITS.items() for one in own)
    return torch.tensor([*map(float, listed)])


def typed_words(rng: Random) -> Words:
    """A style settles the band. An instrument, a mood or a direction settles only its own part."""
    kind = rng.choices(("genre", "caption", "instrument", "other"), (4, 2, 3, 2))[0]
    if kind == "caption":
        captions = (describe_a_style(rng) for _ in repeat(None))
        text, choices = next(one for one in captions if 3 <= len(one[0].split()) <= 8)
    else:
        entries: Sequence[lexicon.Entry] = {
            "genre": [entry for own in lexicon.GENRES.values() for entry in (own[0], *own)],
            "instrument": lexicon.INSTRUMENT_WORDS,
            "other": [*lexicon.DRUM_WORDS, *lexicon.DIRECTIONS, *(m.entry for m in lexicon.MOODS)],
        }[kind]
        entry = rng.choice(entries)
        text, choices = rng.choice([entry.names[0], *entry.names]), entry.traits
    settled = set(choices)
    if kind == "instrument":
        part = "bass" if choices["lead"][0].endswith("bass") else "lead"
        settled, choices = {part}, {part: choices["lead"]}
    elif kind != "other":
        settled |= set(TRAITS) - set(AMBIENCE)
    decides = [trait in settled for trait, own in TRAITS.items() for _ in own]
    return Words(text, trait_odds(choices), torch.tensor(decides))


class Distillation:
    def __init__(self, material: Material, rng: Random) -> None:
        self.material, self.rng = material, rng
        self.director = copy.deepcopy(load_starter().director)
        self.mount = mount_starter(self.director)
        self.typed = [typed_words(rng) for _ in range(800)]
        self.tokens = {"": torch.zeros(0, TEXT_WIDTH)}
        self.priors: dict[str, Tensor] = {}  # the director's log odds for each reading
        self.encode([words.text for words in self.typed])

    def encode(self, texts: Sequence[str]) -> None:
        for batch in batched(sorted(set(texts) - set(self.tokens), key=lambda x: (len(x), x)), 64):
            for text, tokens, padding in zip(batch, *embed_tokens(batch), strict=True):
                self.tokens[text] = tokens[~padding]

    def log_odds(self, evidence: Tensor, texts: Sequence[str]) -> Tensor:
        self.encode(texts)
        rows = [self.tokens[text] for text in texts]
        tokens = pad_sequence(rows, batch_first=True)
        padding = torch.arange(tokens.shape[1]) >= torch.tensor([[len(row)] for row in rows])
        return self.director(evidence, tokens, padding) + evidence

    @torch.no_grad()
    def lesson(self, seen: Seen, encoder: str) -> tuple[Tensor, list[str], Tensor]:
        """The evidence in a noisy latent, the words beside each picture, and the right chances."""
        prompts = read(seen, self.material.classifier, encoder)
        typed = self.rng.choices(self.typed, k=len(prompts))
        beside = self.rng.choices(("nothing", "reading", "typed"), (3, 2, 5), k=len(prompts))
        is_typed = torch.tensor([[one == "typed"] for one in beside])
        decides = is_typed & torch.stack([words.decides for words in typed])
        asked = (torch.stack([words.odds for words in typed]) + 1e-4).log()
        if new := sorted(set(prompts) - set(self.priors)):
            priors = self.log_odds(torch.zeros(len(new), asked.shape[1]), new)
            self.priors.update(zip(new, priors, strict=True))
        own = torch.stack([self.priors[text] for text in prompts]) + ambience(seen, self.material)
        # The latent is a noisy view of one band, drawn from those odds.
        races = torch.where(decides, asked, own) - torch.empty_like(own).exponential_().log()
        band = torch.cat([race == race.amax(1, True) for race in by_trait(races).values()], dim=1)
        clarity = 4 * torch.rand(len(prompts), 1) ** 3
        evidence = clarity * (clarity * band + torch.randn_like(own))
        # The teacher is not shown what the typed words overrule, or it would lose the reading.
        own = self.log_odds(evidence * ~decides, prompts) + ambience(seen, self.material)
        texts = [
            {"nothing": "", "reading": prompt, "typed": words.text}[one]
            for one, prompt, words in zip(beside, prompts, typed, strict=True)
        ]
        return evidence, texts, softmax_by_trait(torch.where(decides, asked + evidence, own))

    def loss(self, adapter: CrossAdapter, encoder: str) -> Tensor:
        with torch.no_grad():
            seen = draw_pictures(self.material, BATCH)
        evidence, texts, right = self.lesson(seen, encoder)
        features = {name: getattr(seen, name) for name in encoder.split("+")}
        with ImageKeysValues(self.mount, *adapter(features)).attached():
            traits = self.log_odds(evidence, texts).split(TRAIT_SIZES, dim=1)
        chances = torch.cat([trait.log_softmax(dim=1) for trait in traits], dim=1)
        return functional.kl_div(chances, right, reduction="batchmean") / len(TRAITS)


class Centred(nn.Module):
    """A projection of features less their mean, which all pictures share and which slows learning."""

    def __init__(self, layer: nn.Linear, features: Tensor) -> None:
        super().__init__()
        self.layer = layer
        self.mean = functional.layer_norm(features, features.shape[1:]).mean(dim=0)
        nn.init.normal_(layer.weight, std=0.003)
        nn.init.normal_(layer.bias, std=1.0)

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(features - self.mean)

    @torch.no_grad()
    def folded(self) -> nn.Linear:
        self.layer.bias -= self.layer.weight @ self.mean
        return self.layer


def train(material: Material, steps: int) -> CrossAdapter:
    torch.manual_seed(0)
    teaching = Distillation(material, Random(0))
    models = {name: encoder.model for name, encoder in picture_encoders().items()}
    features = {name: getattr(material.pictures, name) for name in models}
    widths = {name: rows.shape[1] for name, rows in features.items()}
    adapter = CrossAdapter(AdapterLayout.on(teaching.mount, models, widths, TOKENS))
    centred = {name: Centred(adapter.project[name], rows) for name, rows in features.items()}
    adapter.project.update(centred)
    optimiser = torch.optim.AdamW(adapter.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.05)
    for step in (bar := tqdm(range(steps), mininterval=10)):
        loss = teaching.loss(adapter, ENCODERS[step % len(ENCODERS)])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(adapter.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        bar.set_postfix(loss=loss.item(), refresh=False)
    adapter.project.update({name: layer.folded() for name, layer in centred.items()})
    return adapter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("share", type=Path)
    parser.add_argument("--steps", type=int, default=1400)
    arguments = parser.parse_args()
    save_adapter(train(gather(arguments.share), arguments.steps).half(), SHIPPED)


if __name__ == "__main__":
    main()
