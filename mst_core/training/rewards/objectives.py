"""The two terms of MusePainter's equation 14, for an SDXL-class model."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from PIL import Image, ImageOps
from torch import Tensor

from ...errors import MSTError
from ...features.picture import open_picture
from ...features.vision import pixels
from ...painting.rewards.network import RewardModel
from ...painting.rewards.pipeline import Pipeline, decode, picture_size
from .preferences import ranking_loss
from .settings import TuneSettings
from .tables import Captioned

_KEPT = 256  # examples; SDXL's take 1 MB each


class Draw(NamedTuple):
    example: Captioned
    seed: int


class _Encoded(NamedTuple):
    latent: Tensor
    tokens: Tensor
    pooled: Tensor
    score: Tensor  # the reward model's, of the example's own picture


class RewardLosses:
    """The losses of reward fine-tuning: one for each draw, with noise from that draw's seed."""

    def __init__(self, pipeline: Pipeline, reward: RewardModel, settings: TuneSettings) -> None:
        from diffusers import DDIMScheduler

        config = pipeline.scheduler.config
        if "beta_schedule" not in config or pipeline.vae.config.get("latents_mean") is not None:
            raise MSTError(
                "The image model is not trained on SDXL's kind of noise (Playground 2.5 is one "
                "such); use SDXL or a model tuned from it."
            )
        self._pipeline, self._reward, self._cfg = pipeline, reward, settings.cfg
        self._size = picture_size(pipeline, settings.size)
        self._device, self._dtype = pipeline.unet.device, pipeline.unet.dtype
        self._schedule = DDIMScheduler.from_config(
            config, clip_sample=False, thresholding=False, timestep_spacing="trailing"
        )
        self._schedule.set_timesteps(settings.sampler_steps)
        self._encoded = lru_cache(_KEPT)(self._encode)
        with torch.no_grad():
            _, self._no_tokens, _, self._no_pooled = pipeline.encode_prompt("", device=self._device)

    def denoising_loss(self, draws: Sequence[Draw]) -> Tensor:
        """What the model was first trained on, at any noise level, for the examples' pictures."""
        batch, schedule = self._batch(draws), self._schedule
        generators = [torch.Generator().manual_seed(draw.seed) for draw in draws]
        levels = schedule.config.num_train_timesteps
        times = torch.cat([torch.randint(levels, (1,), generator=one) for one in generators])
        clean, noise = batch.latent, self._noise(batch, generators)
        target = {
            "epsilon": noise,
            "v_prediction": schedule.get_velocity(clean, noise, times),
            "sample": clean,
        }[schedule.config.prediction_type]
        noisy = schedule.add_noise(clean, noise, times)
        predicted = self._unet(noisy, times, batch.tokens, batch.pooled)
        return (predicted - target).square().flatten(1).mean(1)

    def reward_loss(self, draws: Sequence[Draw], steps: int) -> Tensor:
        """Equation 13, with the model's picture as the one that should beat the example's own.

        A score means something only beside another under the same text. This loss also lets go
        of a picture that has clearly won, so there is little to gain by fooling the reward model.
        """
        return ranking_loss(self.rewards(draws, steps), self._batch(draws).score)

    def rewards(self, draws: Sequence[Draw], steps: int) -> Tensor:
        """The score of the picture that the model foresees after `steps` of its sampler.

        As in ReFL (Xu et al., 2023), gradients pass through the last of those steps alone.
        """
        batch = self._batch(draws)
        x = self._noise(batch, [torch.Generator().manual_seed(draw.seed ^ 1) for draw in draws])
        *earlier, last = self._schedule.timesteps[:steps]
        with torch.no_grad():
            for time in earlier:
                x = self._schedule.step(self._guided(x, time, batch), time, x).prev_sample
        clean = self._schedule.step(self._guided(x, last, batch), last, x).pred_original_sample
        texts = [draw.example.text for draw in draws]
        return self._reward.score(texts, decode(self._pipeline, clean))

    def _guided(self, x: Tensor, time: Tensor, batch: _Encoded) -> Tensor:
        if self._cfg == 1:
            return self._unet(x, time, batch.tokens, batch.pooled)
        tokens = torch.cat([self._no_tokens.expand_as(batch.tokens), batch.tokens])
        pooled = torch.cat([self._no_pooled.expand_as(batch.pooled), batch.pooled])
        without, with_text = self._unet(torch.cat([x, x]), time, tokens, pooled).chunk(2)
        return without.lerp(with_text, self._cfg)

    def _unet(self, x: Tensor, times: Tensor, tokens: Tensor, pooled: Tensor) -> Tensor:
        # SDXL is told the picture's first size, the corner of its crop, and its size now.
        sizes = x.new_tensor([self._size, self._size, 0, 0, self._size, self._size])
        added = {"text_embeds": pooled, "time_ids": sizes.expand(len(x), -1)}
        with torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32):
            return self._pipeline.unet(
                x.to(self._dtype), times.to(self._device), tokens, added_cond_kwargs=added
            ).sample.float()

    def _noise(self, batch: _Encoded, generators: Sequence[torch.Generator]) -> Tensor:
        rows = [torch.randn(batch.latent.shape[1:], generator=one) for one in generators]
        return torch.stack(rows).to(self._device)

    def _batch(self, draws: Sequence[Draw]) -> _Encoded:
        rows = [self._encoded(draw.example) for draw in draws]
        return _Encoded(*map(torch.cat, zip(*rows, strict=True)))

    @torch.no_grad()
    def _encode(self, example: Captioned) -> _Encoded:
        upright = open_picture(example.picture.path, 4 * self._size)  # room for a panorama's crop
        square = ImageOps.fit(upright, (self._size,) * 2, Image.Resampling.LANCZOS)
        picture, vae = pixels(square).permute(2, 0, 1)[None].to(self._device), self._pipeline.vae
        latent = vae.encode(2 * picture - 1).latent_dist.mode() * vae.config.scaling_factor
        tokens, _, pooled, _ = self._pipeline.encode_prompt(
            example.text, device=self._device, do_classifier_free_guidance=False
        )
        return _Encoded(latent, tokens, pooled, self._reward.score([example.text], picture))
