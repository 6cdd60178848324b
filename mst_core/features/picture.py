"""Reading a picture as music, with no training: what it shows, its colour and its light."""

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps
from pillow_heif import register_heif_opener

from ..errors import MSTError, bare_name, require_choice
from ..files import open_input
from ..types import DEFAULT_ENCODER, PICTURE_ENCODERS, PictureReading
from . import reading
from .scenes import SCENES
from .vision import ClipChoice, Encoder, ImageFeatures, Picture, imagenet_chances, pixels

register_heif_opener()  # HEIC, as phones save their photos

MAX_PICTURES = 64
_SIDE = 512
_MOST_SCENES = 2  # that the prompt of a blend names


def open_picture(path: Picture, side: int = _SIDE) -> Image.Image:
    """A picture, upright and in RGB, scaled down until neither side is longer than `side`."""
    if isinstance(path, Image.Image):
        return _in_rgb(path, side)
    with open_input(Path(path)) as file:
        try:
            picture: Image.Image = Image.open(file)
            picture.draft("RGB", (side, side))
            return _in_rgb(ImageOps.exif_transpose(picture), side)
        except Image.DecompressionBombError as error:
            raise MSTError(
                f"{bare_name(path)} has too many pixels; scale it down first."
            ) from error
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
            raise MSTError(
                f"{bare_name(path)} is not a picture that can be read; try PNG or JPEG."
            ) from error


def picture_list(pictures: Picture | Sequence[Picture], most: int, verb: str) -> Sequence[Picture]:
    """One picture or several, of which no more than `most` can `verb`."""
    given = [pictures] if isinstance(pictures, Picture) else pictures
    if not 0 < len(given) <= most:
        raise MSTError(
            f"From 1 to {most} pictures {verb}, but {len(given)} were given; choose that many."
        )
    return given


def picture_names(pictures: Sequence[Picture]) -> list[str]:
    """Each one's path, or its number if it has no file."""
    return [
        f"picture {number}" if isinstance(one, Image.Image) else str(one)
        for number, one in enumerate(pictures, start=1)
    ]


def is_picture(path: Path) -> bool:
    """Whether the file's content, whatever its name, is in one of the usual picture formats."""
    with open_input(path) as file:
        try:
            return Image.open(file).format != "MPEG"  # Pillow also recognises MPEG video
        except Image.DecompressionBombError:
            return True
        except OSError:
            return False


def read_picture(
    pictures: Picture | Sequence[Picture],
    encoder: str = DEFAULT_ENCODER,
    *,
    clip: ClipChoice = None,
) -> PictureReading:
    """What a picture shows, its mood, and a prompt for it. Several pictures blend.

    `clip` names another CLIP than SigLIP. An `Encoder` knows no words, so it serves only a
    cross-adapter, and ViT reads.
    """
    require_choice("encoder", encoder, PICTURE_ENCODERS)
    given = picture_list(pictures, MAX_PICTURES, "blend")
    look = ImageFeatures([open_picture(picture) for picture in given], clip)
    look.read_by = "vit" if isinstance(clip, Encoder) else encoder
    chances, mood = {}, None
    if "clip" in look.read_by:
        seen = look.features("clip"), look.encoders["clip"].model
        chances["clip"], mood = reading.scenes_by_clip(*seen), reading.mood_by_clip(*seen)
    if "vit" in look.read_by:
        chances["vit"] = reading.scenes_by_vit(imagenet_chances(look.features("vit")))
    joint = reading.vote(chances)
    scenes = joint.argmax(dim=1)
    light = torch.tensor([colour_and_light(picture) for picture in look.pictures])
    valence, energy = reading.feelings(scenes, light, mood).mean(dim=0).tolist()
    named = sorted(set(scenes.tolist()), key=lambda scene: -joint[:, scene].sum())[:_MOST_SCENES]
    look.prompt = reading.prompt_for(named, valence, energy)
    subject = " and ".join(SCENES[scene].subject for scene in named)
    return PictureReading(
        round(valence, 3), round(energy, 3), look.prompt, subject=subject, look=look
    )


def colour_and_light(picture: Image.Image) -> tuple[float, float]:
    """Valence and energy of an RGB picture, each in 0..1.

    Brightness and, less, saturation please; saturation and contrast excite.
    """
    rgb = pixels(picture.resize((128, 128), Image.Resampling.BOX))
    luma, value = rgb @ torch.tensor([0.299, 0.587, 0.114]), rgb.amax(dim=-1)
    brightness = float((luma + value).mean()) / 2
    colourful = float((value - rgb.amin(dim=-1)).mean())
    warmth = float((rgb[..., :2].mean(dim=-1) - rgb[..., 2]).mean())
    detail = float(luma.diff(dim=0).abs().mean() + luma.diff(dim=1).abs().mean())
    valence = 0.9 * brightness + 0.6 * colourful + 0.15 * warmth - 0.1
    energy = 0.05 + 0.65 * colourful + 0.9 * float(luma.std()) + 1.8 * detail
    return min(1.0, max(0.0, valence)), min(1.0, energy)


def _in_rgb(picture: Image.Image, side: int) -> Image.Image:
    if picture.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them
        picture = Image.fromarray((np.asarray(picture) // 257).clip(0, 255).astype(np.uint8))
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        # Inks mean nothing without the press that they were mixed for.
        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            picture = (
                ImageCms.profileToProfile(picture, BytesIO(profile), screen, outputMode="RGB")
                or picture
            )
    rgba = picture.convert("RGBA")
    rgba.thumbnail((side, side))
    # What is transparent says nothing about the mood, so it becomes a middle grey.
    return Image.alpha_composite(Image.new("RGBA", rgba.size, "#909090"), rgba).convert("RGB")
