"""A style as a backbone takes it: sentences, and a picture if it has an adapter."""

from typing import NamedTuple

import torch

from ...errors import MSTError, bare_name
from ...features.clip import names_a_clip
from ...features.vision import Encoder, ImageFeatures, picture_encoders
from ...types import Backbone, Style
from .mount import ImageKeysValues
from .network import CrossAdapter


class StyleConditioning(NamedTuple):
    sentences: list[tuple[str, float]]  # with shares that sum to 1; "" is no words
    picture: ImageKeysValues | None = None


@torch.no_grad()
def style_conditioning(backbone: Backbone, style: Style) -> StyleConditioning:
    """A style's conditioning. `image_weight` 0.5 keeps words and picture whole; otherwise one fades.

    The shipped adapter was taught to play the picture's reading, whose words therefore take the
    place of the user's as those fade. That settles a picture that lies between two readings.
    """
    if not (seen := _seen(backbone, style)):
        return StyleConditioning(style.sentences or [("", 1.0)])
    (adapter, look), weight = seen, _picture_weight(style)
    names = look.read_by.split("+") if adapter.is_shipped else adapter.layout.encoders
    keys, values = adapter({name: look.features(_encoder(adapter, look, name)) for name in names})
    keys, values = (rows.mean(dim=1, keepdim=True) for rows in (keys, values))  # pictures blend
    words = min(1.0, 2 - 2 * weight)
    sentences = [(style.text.strip(), words), (look.prompt * adapter.is_shipped, 1 - words)]
    return StyleConditioning(
        [(text, share) for text, share in sentences if share],
        ImageKeysValues(backbone.mount, keys, values * min(1.0, 2 * weight)),
    )


def _encoder(adapter: CrossAdapter, look: ImageFeatures, name: str) -> Encoder:
    """The model that the adapter was trained through, which need not be the one that read."""
    model, own = adapter.layout.encoders[name], look.encoders[name]
    if own.model == model:
        return own
    if name == "clip" and not look.has_own_clip and names_a_clip(model):
        return picture_encoders(model)[name]
    raise MSTError(
        f"The adapter sees through {bare_name(model)}, but got {bare_name(own.model)}; "
        "change clip or clip_vision."
    )


def is_shown(backbone: Backbone, *styles: Style) -> bool:
    """Whether any of their pictures goes to an adapter."""
    return any(_seen(backbone, style) for style in styles)


def style_name(backbone: Backbone, style: Style) -> str:
    """What the backbone is given, in words."""
    if not _seen(backbone, style):
        return str(style)
    return "the picture" if _picture_weight(style) == 1 else f"{style.text.strip()}, the picture"


def picture_notes(backbone: Backbone, *styles: Style) -> list[str]:
    """For the user: whether each picture went to an adapter, or was read as words."""
    notes = []
    is_alone = len({style.picture for style in styles if style.picture}) == 1  # not a storyboard
    for style in styles:
        if seen := _seen(backbone, style):
            adapter, look = seen
            shown = f"cross-adapter {adapter.name} ({adapter.layout.encoder})"
            if adapter.is_shipped:
                reading = f', and reads as "{look.prompt}"' * is_alone
                shown = f"shipped cross-adapter ({look.read_by}){reading}"
            notes.append(f"The picture was shown to the {shown}.")
        elif style.picture and _picture_weight(style):
            look = style.picture.look
            is_edited = look is not None and look.prompt != style.picture.prompt
            words = "Your own words stood for the picture"
            notes.append(
                f"{words if is_edited else 'The picture was read as words'}, with no adapter."
            )
    return list(dict.fromkeys(notes))


def _picture_weight(style: Style) -> float:
    return style.image_weight if style.text.strip() else 1.0


def _seen(backbone: Backbone, style: Style) -> tuple[CrossAdapter, ImageFeatures] | None:
    """None where the picture counts through its prompt, as it does once that has been edited."""
    adapter, picture = backbone.adapter, style.picture
    if adapter is None or picture is None or picture.look is None or not _picture_weight(style):
        return None
    # Someone who chose another CLIP, and no adapter, would otherwise get ours in its place.
    is_passed_over = adapter.is_shipped and any(
        picture.look.encoders[name].model != adapter.layout.encoders.get(name)
        for name in picture.look.read_by.split("+")
    )
    if is_passed_over or picture.look.prompt != picture.prompt:
        return None
    return adapter, picture.look
