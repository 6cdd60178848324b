"""An SDXL-class image model, through Diffusers."""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ...errors import MSTError, bare_name, require_choice, require_extra, require_range
from ...types import OnStep
from ...weights import (
    find_device,
    load_safetensors,
    open_safetensors,
    pretrained,
    pretrained_tokenizer,
)
from .axes import PRECISIONS

Pipeline = Any  # a StableDiffusionXLPipeline from `load_pipeline`
_MOST_PIXELS_A_SIDE = 4096
_NETWORKS = ("unet", "vae", "text_encoder", "text_encoder_2")


def require_diffusers() -> None:
    require_extra("Image models need", "paint", "diffusers", "peft", "accelerate")


def load_pipeline(
    model: str | Path, device: str | None = None, precision: str = "auto"
) -> Pipeline:
    """Load SDXL from a Diffusers folder, a Hugging Face name, or one safetensors checkpoint.

    It is frozen, and its VAE is in float32 at any `precision`, as SDXL's overflows in float16.
    """
    require_diffusers()
    require_choice("precision", precision, PRECISIONS)
    where, path = find_device(device), Path(model)
    if precision == "auto" and where.type == "cuda":
        precision = "bfloat16" if torch.cuda.is_bf16_supported(False) else "float16"
    dtype = getattr(torch, precision.replace("auto", "float32"))
    is_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(model)) and not os.path.exists(path)
    is_file = path.suffix.lower() in (".safetensors", ".ckpt") or not (is_name or path.is_dir())
    try:
        pipeline = _from_file(path, dtype) if is_file else _from_folder(model, dtype)
    except (MSTError, ImportError):
        raise
    except Exception as error:  # Diffusers, Transformers and the hub each raise their own
        cause = " ".join(str(error).split())[:80]
        raise MSTError(
            f"{bare_name(model)} could not be loaded ({cause}); "
            "give a whole SDXL folder or checkpoint in "
            "safetensors, or its name on huggingface.co."
        ) from error
    # Of a checkpoint in one file, Diffusers leaves the weights that it lacks without any storage.
    if any(weight.is_meta for part in _NETWORKS for weight in getattr(pipeline, part).parameters()):
        raise _not_sdxl(model)
    if pipeline.unet.config.in_channels != pipeline.vae.config.latent_channels:
        raise MSTError(
            f"{bare_name(model)} is an inpainting model; use one that paints from text alone."
        )
    pipeline.set_progress_bar_config(disable=True)
    for name, part in pipeline.components.items():
        if isinstance(part, torch.nn.Module):
            # Diffusers' own `to` warns of every cast, though these models keep no layer apart.
            torch.nn.Module.to(part, where, torch.float32 if name == "vae" else dtype)
            part.requires_grad_(False)
    return pipeline


def _from_folder(model: str | Path, dtype: torch.dtype) -> Pipeline:
    from diffusers import StableDiffusionXLPipeline

    index = StableDiffusionXLPipeline.load_config(str(model))
    if not all(index.get(part, [None])[0] for part in _NETWORKS):
        raise _not_sdxl(model)
    variant = "fp16" if any(Path(model).glob("unet/*.fp16.safetensors")) else None
    # Loaded one by one, as the pipeline would fill what a part lacks with random numbers.
    parts = {}
    for part in _NETWORKS:
        library, kind = index[part]
        if library not in ("diffusers", "transformers"):
            raise _not_sdxl(model)
        options: dict[str, Any] = {"subfolder": part}
        if any(Path(model).glob(f"{part}/*.fp16.safetensors")):
            options["variant"] = variant
        if library == "diffusers":
            options["torch_dtype"] = torch.float32 if part == "vae" else dtype
        parts[part] = pretrained(getattr(import_module(library), kind), str(model), **options)
    for part, encoder in (("tokenizer", "text_encoder"), ("tokenizer_2", "text_encoder_2")):
        parts[part] = pretrained_tokenizer(str(model), parts[encoder], subfolder=part)
    return StableDiffusionXLPipeline.from_pretrained(
        str(model), variant=variant, use_safetensors=True, add_watermarker=False, **parts
    )


def _from_file(path: Path, dtype: torch.dtype) -> Pipeline:
    with open_safetensors(path) as file:
        names = file.keys()
    parts = ("model.diffusion_model.label_emb.", "conditioner.embedders.1.", "first_stage_model.")
    if not all(any(name.startswith(part) for name in names) for part in parts):
        raise _not_sdxl(path)
    from diffusers import StableDiffusionXLPipeline

    # Checkpoints are stored in float16, so bfloat16 here would round the VAE.
    stored = dtype if dtype == torch.float32 else torch.float16
    pipeline = StableDiffusionXLPipeline.from_single_file(
        str(path), dtype=stored, add_watermarker=False
    )
    if "v_pred" in names:  # the marks that ComfyUI goes by, and Diffusers passes over
        pipeline.scheduler = type(pipeline.scheduler).from_config(
            pipeline.scheduler.config,
            prediction_type="v_prediction",
            rescale_betas_zero_snr="ztsnr" in names,
        )
    return pipeline


def _not_sdxl(model: str | Path) -> MSTError:
    return MSTError(
        f"{bare_name(model)} is not a whole SDXL-class model; "
        "use one with a UNet, two text encoders and a VAE."
    )


def picture_size(pipeline: Pipeline, size: int | None) -> int:
    """`size`, checked; or the side at which the model was trained."""
    if size is None:
        return pipeline.default_sample_size * pipeline.vae_scale_factor
    require_range("size", size, 8, _MOST_PIXELS_A_SIDE)
    if size % 8:
        raise MSTError(f"size must be a multiple of 8, but it is {size}.")
    return size


def decode(pipeline: Pipeline, latents: Tensor) -> Tensor:
    """(pictures, 3, height, width) in 0..1."""
    decoded = pipeline.vae.decode(latents.float() / pipeline.vae.config.scaling_factor).sample
    return (decoded / 2 + 0.5).clamp(0, 1)


@torch.no_grad()
def generate_pictures(
    pipeline: Pipeline,
    prompts: str | Sequence[str],
    loras: Mapping[Path, float] | None = None,
    *,
    seed: int = 0,
    steps: int = 30,
    cfg: float = 5.0,
    size: int | None = None,
    on_step: OnStep = lambda done, total: None,
) -> list[Image.Image]:
    """A picture for each prompt, with each of `loras` at its strength. The pipeline is left as it was.

    A prompt's noise follows from `seed` and its place, so two calls can be compared pair by pair.
    """
    prompts = [prompts] if isinstance(prompts, str) else prompts
    require_range("steps", steps, 1, 1000)
    side, pictures = picture_size(pipeline, size), []
    with _with_loras(pipeline, loras or {}):
        for index, prompt in enumerate(prompts):
            on_step(index, len(prompts))
            latents = pipeline(
                prompt,
                height=side,
                width=side,
                num_inference_steps=steps,
                guidance_scale=cfg,
                generator=torch.Generator().manual_seed((seed + index) % 2**64),
                output_type="latent",
            ).images
            levels = (255 * decode(pipeline, latents)[0]).round().byte()
            pictures.append(Image.fromarray(levels.permute(1, 2, 0).cpu().numpy()))
    return pictures


@contextmanager
def _with_loras(pipeline: Pipeline, loras: Mapping[Path, float]) -> Iterator[None]:
    names = [f"lora{index}" for index in range(len(loras))]
    # Diffusers remarks at length on each text encoder that a LoRA leaves alone.
    remarks = logging.getLogger("diffusers.loaders.lora_base")
    level = remarks.level
    remarks.setLevel(logging.ERROR)
    try:
        for name, path in zip(names, map(Path, loras), strict=True):
            tensors = load_safetensors(path)
            unsuited = MSTError(
                f"{bare_name(path)} is not a LoRA for this image model; choose another."
            )
            try:
                pipeline.load_lora_weights(tensors, adapter_name=name)
            except (ValueError, RuntimeError, KeyError) as error:
                raise unsuited from error
            if not any(name in held for held in pipeline.get_list_adapters().values()):
                raise unsuited
        if names:
            pipeline.set_adapters(names, list(loras.values()))
        yield
    finally:
        remarks.setLevel(level)
        if names:
            pipeline.unload_lora_weights()
