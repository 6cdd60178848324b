"""Ranking pictures against a text."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...errors import MSTError, require_choice
from ...features.picture import open_picture, picture_list, picture_names
from ...features.vision import Picture, pixels, read_texts, see
from ...types import OnStep
from .axes import ENCODERS
from .network import RewardModel, View
from .storage import Rewards, load_rewards
from .untrained import look_match, looks

MAX_RANKED = 1024
_UNTRAINED = {
    "vit": "subject (the names of what ViT sees, matched to the text by MiniLM) plus look "
    "(colour, light and detail, against those that the text suggests)",
    "clip": "SigLIP's cosine between the text and the picture",
}


@dataclass(frozen=True)
class Ranking:
    """Every list but `order` follows the pictures as they were given."""

    names: list[str]
    parts: dict[str, list[float]]  # by axis; with no trained model, by part of the score
    method: str
    is_trained: bool

    @property
    def scores(self) -> list[float]:
        return [sum(parts) for parts in zip(*self.parts.values(), strict=True)]

    @property
    def order(self) -> list[int]:
        """The pictures' indices, best first."""
        return sorted(range(len(self.names)), key=self.scores.__getitem__, reverse=True)

    def __str__(self) -> str:
        lines, scores = [self.method], self.scores
        for place, index in enumerate(self.order, start=1):
            parts = ", ".join(f"{name} {part[index]:+.3f}" for name, part in self.parts.items())
            detail = f" ({parts})" if len(self.parts) > 1 else ""
            lines.append(f"{place}. {self.names[index]}: {scores[index]:+.3f}{detail}")
        return "\n".join(lines)


@torch.no_grad()
def rank_pictures(
    pictures: Picture | Sequence[Picture],
    text: str,
    rewards: Rewards = (),
    *,
    encoder: str = "clip",
    on_step: OnStep = lambda done, total: None,
) -> Ranking:
    """Rank by the sum of the `rewards` (files, or a folder of them), one for each axis at most.

    With none, the score needs no training, and `encoder` chooses it.
    """
    require_choice("encoder", encoder, ENCODERS)
    given = picture_list(pictures, MAX_RANKED, "are ranked")
    models, text = load_rewards(rewards), " ".join(text.split())
    if not models and not text:
        raise MSTError("The text is empty; say what the pictures should show.")
    views = {model.view for model in models.values()} or {View(encoder)}
    seen: dict[View, list[tuple[Tensor, Tensor]]] = {view: [] for view in views}
    measured = []
    for done, one in enumerate(given):
        on_step(done, len(given))
        picture = pixels(open_picture(one)).permute(2, 0, 1)
        measured.append(looks(picture))
        for view, rows in seen.items():
            rows.append(see([picture], *view))
    inputs = {
        view: (
            read_texts([text], view.encoder, view.clip),
            *map(torch.cat, zip(*rows, strict=True)),
        )
        for view, rows in seen.items()
    }
    if models:
        parts = {}
        for axis, model in models.items():
            read, features, meanings = inputs[model.view]
            parts[axis] = model(read.expand(len(given), -1), features, meanings)
        method = f"Ranked by trained reward models: {'; '.join(map(_credit, models.values()))}."
    else:
        ((read, _, meanings),) = inputs.values()
        parts = {"subject": meanings @ read[0]}
        if encoder == "vit":
            parts["look"] = look_match(read[0], torch.stack(measured))
        method = (
            "No reward model was chosen, so this is a training-free score, not a learned "
            f"preference: {_UNTRAINED[encoder]}."
        )
    scores = {name: x.tolist() for name, x in parts.items()}
    return Ranking(picture_names(given), scores, method, bool(models))


def _credit(model: RewardModel) -> str:
    record = model.record
    tested = f", right on {record.accuracy:.0%} of {record.pairs} held-out pairs" if record else ""
    return f"{model.layout.axis} by {model.name}{tested}"
