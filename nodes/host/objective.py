"""Training a cross-adapter on one of the host's models."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from ...mst_core.backbones.adapter.mount import ImageKeysValues
from ...mst_core.backbones.codec.backbone import fingerprint
from ...mst_core.errors import MSTError
from ...mst_core.training.adapter.frozen import Frozen
from ...mst_core.training.adapter.objective import TrainingExample, noised, plain_words
from ...mst_core.types import Audio, Style, Velocity
from . import conditioning
from .backbone import HostBackbone
from .gradients import recomputing

_LOSS_SCALE = 256  # keeps a half-precision model's gradients from rounding to 0


class HostObjective:
    """Flow matching through the very velocity that edits use, with the MODEL's own patches.

    It takes one example at a time, as ACE-Step 1.5's batch rows leak into each other. Each is
    differentiated at once, while the host holds the model ready, so only one is ever in memory.
    """

    def __init__(self, backbone: HostBackbone) -> None:
        if backbone.clip is None:
            raise MSTError(
                "Training needs the captions encoded; connect Backbone from Model's clip."
            )
        self._backbone, self.mount = backbone, backbone.mount
        self.device = backbone.model.load_device
        text_encoder = fingerprint(backbone.clip.cond_stage_model)
        self.fingerprint = f"{self.mount.backbone} {backbone.codec.fingerprint} {text_encoder}"

    def prepare(self, audio: Audio, text: str) -> dict[str, Any]:
        backbone = self._backbone
        source = backbone.encode(audio)
        song = source.song._replace(lyrics="")  # the backbone's lyrics belong to another song
        words = [
            conditioning.encode(backbone.clip, backbone.family, [(caption, 1.0)], song)
            for caption in ("", plain_words(text))
        ]
        return {"latent": source.latent.cpu(), "duration_s": song.duration_s, "words": words}

    def losses(self, examples: Sequence[TrainingExample], pictures: ImageKeysValues) -> Tensor:
        mount, keys, values = pictures
        return torch.stack(
            [
                self._loss(one, ImageKeysValues(mount, keys[:, row, None], values[:, row, None]))
                for row, one in enumerate(examples)
            ]
        )

    def _loss(self, one: TrainingExample, picture: ImageKeysValues) -> Tensor:
        example, has_words, generator = one
        x, sigma, wanted = noised(example["latent"], self._backbone.recipe.window_frames, generator)
        x, wanted, is_learning = x.to(self.device), wanted.to(self.device), torch.is_grad_enabled()
        network, found = self._backbone.model.model.diffusion_model, []

        def loop(velocities: Mapping[str, Velocity]) -> Tensor:
            with torch.inference_mode(not is_learning):
                with picture.attached(), recomputing(network), Frozen():
                    velocity = velocities["target"](x, sigma)
                loss = (velocity - wanted).square().mean()
                found.append(
                    _linearised(loss, picture.keys, picture.values) if is_learning else loss
                )
            return x

        song = SimpleNamespace(duration_s=example["duration_s"])
        backbone = self._backbone.bringing({"target": example["words"][has_words]}, None, None)
        with torch.inference_mode():  # in which the host loads and patches its models
            backbone.run(SimpleNamespace(latent=x, song=song), {"target": Style()}, loop)
        return found[0].clone()


def _linearised(loss: Tensor, *inputs: Tensor) -> Tensor:
    """The value of `loss` and its gradient by `inputs`, with the rest of its graph freed."""
    gradients = torch.autograd.grad(_LOSS_SCALE * loss, inputs)
    change = sum(((x - x.detach()) * g).sum() for x, g in zip(inputs, gradients, strict=True))
    return loss.detach() + change / _LOSS_SCALE
