"""Models of CLIP's family, which embed pictures and texts in one space. SigLIP is the default.

A model is named by its repository on the Hugging Face hub, by OpenCLIP's architecture and tag
("ViT-B-32/laion2b_s34b_b79k"), or by its folder. Those in OpenCLIP's format load through open_clip,
and the others through Transformers.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

from ..errors import MSTError, bare_name
from ..weights import (
    NoInitialisers,
    download_folder,
    loading,
    model_digest,
    partial_model,
    pretrained,
    pretrained_part,
    pretrained_tokenizer,
    unit_embeddings,
)

CLIP_MODEL = "timm/ViT-B-16-SigLIP"
# The only CLIP of release 0.3.0. Its reward models read the hidden states of Transformers' copy.
LAION_MODEL = "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"
_CONFIG, _WEIGHTS = "open_clip_config.json", "open_clip_model.safetensors"
_PICKLE = "open_clip_pytorch_model.bin"  # all that older repositories have; only tensors are read
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_TEXTS_AT_ONCE = 32


class ClipModel(ABC):
    """Frozen, in float32, and on the CPU. Embeddings have unit length."""

    network: Any
    side: int  # of the square pictures that it was trained on
    crops: bool  # whether it was trained on a picture's middle, or else on all of it, squashed
    mean_and_spread: Sequence[Sequence[float]]  # of red, green and blue

    @property
    def scale(self) -> float:
        """Turns cosines into log odds."""
        return float(self.network.logit_scale.exp())

    @torch.no_grad()
    def embed_pictures(self, pictures: Sequence[Image.Image]) -> Tensor:
        """(pictures, width), from RGB pictures."""
        fit: Any = ImageOps.fit if self.crops else Image.Image.resize
        squares = [fit(one, (self.side, self.side), Image.Resampling.BICUBIC) for one in pictures]
        levels = torch.stack([*map(pixels, squares)]).movedim(3, 1)
        return functional.normalize(self._embed_squares(self._standardised(levels)), dim=-1)

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """(texts, width), from as many tokens of each as the model takes."""
        batches = (texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE))
        return functional.normalize(torch.cat([self._embed_texts([*b]) for b in batches]), dim=-1)

    def see(self, pictures: Iterable[Tensor], side: int) -> tuple[Tensor, Tensor]:
        """Features and embeddings of (3, height, width) pictures in 0..1, with gradients.

        The features are the pooled token and the first block's mean patch. The pictures are
        scaled to squares of `side` pixels, and the work is done on their device.
        """
        squares = torch.cat([square(picture, side, crop=self.crops) for picture in pictures])
        pooled, first, embeddings = self._see(self._standardised(squares))
        return torch.cat([pooled, first], dim=1), functional.normalize(embeddings, dim=-1)

    def _standardised(self, squares: Tensor) -> Tensor:
        mean, spread = squares.new_tensor(self.mean_and_spread)[..., None, None]
        return (squares - mean) / spread

    @abstractmethod
    def _embed_squares(self, squares: Tensor) -> Tensor: ...

    @abstractmethod
    def _embed_texts(self, texts: list[str]) -> Tensor: ...

    @abstractmethod
    def _see(self, squares: Tensor) -> tuple[Tensor, Tensor, Tensor]: ...


def load_clip(model: str | Path = CLIP_MODEL) -> ClipModel:
    """Downloads it the first time. The last two stay in memory."""
    return _load(str(model))


@lru_cache(maxsize=2)
def _load(model: str) -> ClipModel:
    folder = clip_folder(model)
    is_open_clip = (folder / _CONFIG).is_file() and model != LAION_MODEL
    # A node runs in inference mode, but reward models take gradients through the same network.
    with torch.inference_mode(False), torch.random.fork_rng(devices=[]):
        return _OpenClip(model, folder) if is_open_clip else _TransformersClip(model)


def names_a_clip(model: str | Path) -> bool:
    """Whether it is a folder with a model's configuration, or has the form owner/model."""
    if os.path.exists(model):
        return any(os.path.isfile(os.path.join(model, name)) for name in (_CONFIG, "config.json"))
    return isinstance(model, str) and bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model))


def clip_folder(model: str | Path) -> Path:
    """The folder of a model's configuration and vocabulary. No weights are downloaded."""
    if not names_a_clip(model):
        raise MSTError(
            f"{bare_name(model)} is neither a CLIP model's folder, with its configuration, "
            "nor a name such as owner/model."
        )
    return Path(model) if os.path.isdir(model) else _hub_folder(str(model))


def clip_digest(model: str | Path) -> str:
    """`model_digest` for a CLIP, which in OpenCLIP's format has no config.json."""
    folder = clip_folder(model)
    return model_digest(folder) if os.path.isdir(model) else folder.name


@cache
def _hub_folder(model: str) -> Path:
    if folder := _downloaded(model):
        return folder
    return download_folder(_repository(model), _SMALL_FILES)


def _downloaded(model: str) -> Path | None:
    """Its folder in the hub's cache. Once its weights are there, the network is not asked again."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(_repository(model), _WEIGHTS)
    is_whole = isinstance(found, str) and Path(found).with_name(_CONFIG).is_file()
    return Path(str(found)).parent if is_whole else None


def _repository(model: str) -> str:
    if model in (CLIP_MODEL, LAION_MODEL):
        return model
    from open_clip import get_pretrained_cfg

    return get_pretrained_cfg(*model.split("/")).get("hf_hub", "").rstrip("/") or model


class _OpenClip(ClipModel):
    def __init__(self, model: str, folder: Path) -> None:
        import open_clip

        # With "hf-hub:", the tokenizer asks for a config.json that timm's repositories lack.
        self._model, self._folder, self._source = model, folder, f"local-dir:{folder}"
        if not (os.path.isdir(model) or _downloaded(model)):
            found = download_folder(_repository(model), [_WEIGHTS])
            if not (found / _WEIGHTS).is_file():
                download_folder(_repository(model), [_PICKLE])
        with loading(model), NoInitialisers():
            network = open_clip.create_model(self._source, require_pretrained=True)
            view = network.visual.preprocess_cfg
        self.network = network.eval().requires_grad_(False)
        self.side = view["size"] if isinstance(view["size"], int) else view["size"][0]
        self.crops = view["resize_mode"] != "squash"
        self.mean_and_spread = view["mean"], view["std"]
        self._towers = {(self.side, torch.device("cpu")): network.visual}

    @cached_property
    def _tokenizer(self) -> Callable[[list[str]], Tensor]:
        import open_clip

        # Another program may have left the weights in the hub's cache without their vocabulary.
        if not (os.path.isdir(self._model) or any(self._folder.glob("tokenizer*"))):
            download_folder(_repository(self._model), _SMALL_FILES)
        with loading(self._model):
            tokenizer = open_clip.get_tokenizer(self._source)
        if torch.equal(*tokenizer(["cat", "dog"])):
            raise partial_model(self._model, "its vocabulary is missing")
        return tokenizer

    def _embed_squares(self, squares: Tensor) -> Tensor:
        return self.network.encode_image(squares)

    def _embed_texts(self, texts: list[str]) -> Tensor:
        return self.network.encode_text(self._tokenizer(texts))

    def _see(self, squares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if not hasattr(self.network.visual, "set_input_size"):  # only timm's towers take any size
            squares = functional.interpolate(squares, (self.side, self.side), mode="bilinear")
        tower = self._tower(squares.shape[-1], squares.device)
        seen = tower.forward_intermediates(squares, indices=[0])
        first = seen["image_intermediates"][0].mean(dim=(2, 3))
        return seen["image_features"], first, seen["image_features"]

    @torch.inference_mode(False)
    def _tower(self, side: int, device: torch.device) -> Any:
        if (side, device) not in self._towers:
            visual = self.network.visual
            shared = {id(x): x for x in visual.parameters()} if device.type == "cpu" else {}
            tower = deepcopy(visual, shared)
            if side != self.side:
                tower.set_input_size(side)  # which makes new position embeddings
            self._towers[side, device] = tower.to(device).requires_grad_(False)
        return self._towers[side, device]


class _TransformersClip(ClipModel):
    def __init__(self, model: str) -> None:
        from transformers import AutoConfig, CLIPModel
        from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

        if pretrained_part(AutoConfig, model, trust_remote_code=False).model_type != "clip":
            raise MSTError(f"{bare_name(model)} is not a CLIP model; name one that is.")
        self.network = pretrained(CLIPModel, model).float().requires_grad_(False)
        self._tokenizer = pretrained_tokenizer(model, self.network)
        self.side, self.crops = self.network.config.vision_config.image_size, True
        self.mean_and_spread = OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

    def _embed_squares(self, squares: Tensor) -> Tensor:
        return self._see(squares)[2]

    def _embed_texts(self, texts: list[str]) -> Tensor:
        most = self.network.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            texts, padding=True, truncation=True, max_length=most, return_tensors="pt"
        )
        return unit_embeddings(self.network.get_text_features(**tokens))

    def _see(self, squares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        network, is_resized = (
            on_device(self.network, squares.device),
            squares.shape[-1] != self.side,
        )
        seen = network.vision_model(
            squares, output_hidden_states=True, interpolate_pos_encoding=is_resized
        )
        first = seen.hidden_states[1][:, 1:].mean(1)
        return seen.pooler_output, first, network.visual_projection(seen.pooler_output)


def pixels(picture: Image.Image) -> Tensor:
    """An RGB picture as (height, width, 3) in 0..1."""
    return torch.from_numpy(np.array(picture)) / 255


def square(picture: Tensor, side: int, *, crop: bool) -> Tensor:
    """(3, height, width) -> (1, 3, side, side): its middle, or else all of it, squashed."""
    if crop:
        short = min(picture.shape[1:])
        top, left = ((length - short) // 2 for length in picture.shape[1:])
        picture = picture[:, top : top + short, left : left + short]
    size = side, side
    return functional.interpolate(picture[None].float(), size, mode="bilinear", antialias=True)


@lru_cache(maxsize=4)
def on_device(network: Any, device: torch.device) -> Any:
    """A frozen copy. The network itself stays on the CPU, where everything else expects it."""
    return (network if device.type == "cpu" else deepcopy(network).to(device)).requires_grad_(False)
