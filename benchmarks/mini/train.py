"""Rendering the data, and training the classifier, the VAE and the flow. Each stage resumes."""

import json
import time
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mst_core.files import atomic, write_file
from mst_core.weights import load_weights, save_weights

from .classifier import StyleClassifier, mel_db
from .host import ace_step
from .muon import Muon
from .music import SAMPLES, STYLES, TUNES, play, styles_of
from .sizes import Budget, Size
from .text import embed, word_ids

_FORMAT: dict = {"kind": "miniature", "version": 1}
_CHUNK = 250  # clips that are rendered, or encoded, at once
_SAVE_EVERY_S = 30
_VAE_SAMPLES = 16_384
_PROMPT_DROPOUT, _WORD_DROPOUT = 0.1, 0.25


def weights_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.safetensors"


def load[Network: nn.Module](network: Network, folder: Path, name: str) -> Network:
    """`network` with its trained weights. Those that no gradient reached are not stored."""
    stored = load_weights(weights_path(folder, name), **_FORMAT)
    network.load_state_dict(network.state_dict() | stored)
    return network.eval().requires_grad_(False)


def train(folder: Path, size: Size, workers: Executor, device: torch.device) -> None:
    """Whichever of the three networks `folder` does not hold yet."""
    missing = [name for name in _OBJECTIVES if not weights_path(folder, name).exists()]
    sets = {
        split: _render(folder, split, count, workers, device)
        for split, count in (("classifier", size.clips // 8), ("training", size.clips))
        if missing
    }
    torch.set_float32_matmul_precision("high")
    for name in missing:
        torch.manual_seed(0)
        waves, prompts = sets["classifier" if name == "classifier" else "training"]
        network, loss = _OBJECTIVES[name](folder, size, waves, prompts)
        _fit(network.to(device).train().requires_grad_(), loss, getattr(size, name), folder, name)


def _render(
    folder: Path, split: str, count: int, workers: Executor, device: torch.device
) -> tuple[Tensor, list[str]]:
    """(clips, samples) in half precision, and their prompts."""
    path, listing = folder / f"{split}.npy", folder / f"{split}.json"
    if not listing.exists():
        np.lib.format.open_memmap(path, "w+", np.float16, (count, SAMPLES))
        chunks = workers.map(partial(_render_chunk, path, TUNES[split]), range(0, count, _CHUNK))
        write_file(listing, json.dumps([prompt for chunk in chunks for prompt in chunk]).encode())
    waves = torch.from_numpy(np.load(path, mmap_mode="c"))
    return waves.to(device), json.loads(listing.read_text())


def _render_chunk(path: Path, first_tune: int, start: int) -> list[str]:
    waves, prompts = np.load(path, mmap_mode="r+"), []
    for row in range(start, min(start + _CHUNK, len(waves))):
        waves[row], prompt = play(first_tune + row, *styles_of(first_tune + row))
        prompts.append(prompt)
    return prompts


Objective = tuple[nn.Module, Callable[[int], Tensor]]  # a network, and its loss on a new batch


def _classifier(folder: Path, size: Size, waves: Tensor, prompts: list[str]) -> Objective:
    """Blends of two clips, at random equalisation, are labelled with their shares of the power."""
    network, device = StyleClassifier(), waves.device
    styles = [styles_of(TUNES["classifier"] + row) for row in range(len(waves))]
    parts = [[list(STYLES).index(name or both[0]) for name in both] for both in styles]
    labels = functional.one_hot(torch.tensor(parts), len(STYLES)).float().mean(dim=1).to(device)

    def loss(batch: int) -> Tensor:
        one, other = torch.randint(len(waves), (2, batch), device=device)
        share = (2 * torch.rand(batch, 1, device=device) - 1).clamp(min=0)
        bands_db = mel_db((1 - share).sqrt() * waves[one] + share.sqrt() * waves[other])
        tilt_db = functional.interpolate(torch.randn(batch, 1, 5, device=device), 64, mode="linear")
        bands_db = bands_db + 2 * tilt_db.mT + torch.randn_like(bands_db)
        return functional.cross_entropy(network(bands_db), labels[one].lerp(labels[other], share))

    return network, loss


def _vae(folder: Path, size: Size, waves: Tensor, prompts: list[str]) -> Objective:
    """Half of each batch is played at another speed, and a quarter has a second clip over it."""
    network, device = size.autoencoder(), waves.device

    def loss(batch: int) -> Tensor:
        rows = torch.randint(len(waves), (batch, 1), device=device)
        start, speed, gain = torch.rand(3, batch, 1, device=device)
        speed = 2 ** (speed - 0.5)
        speed[batch // 2 :] = 1
        at = torch.arange(_VAE_SAMPLES, device=device) * speed
        at += (start * (SAMPLES - 1.5 * _VAE_SAMPLES)).floor()
        clips = waves[rows, at.long()].float().lerp(waves[rows, at.long() + 1].float(), at.frac())
        clips[: batch // 4] += 0.6 * clips[batch // 4 : 2 * (batch // 4)]
        with _mixed_precision(device):
            return network.loss(clips * 2 ** (2 * gain - 1.2))

    return network, loss


def _flow(folder: Path, size: Size, waves: Tensor, prompts: list[str]) -> Objective:
    """Rectified flow, with the prompt's words shuffled, and some or all of them dropped."""
    network, device = ace_step(size).model.diffusion_model, waves.device
    vae = load(size.autoencoder(), folder, "vae").to(device)
    latents = torch.cat([vae.compress(part.float()) for part in waves.split(_CHUNK)])
    words = torch.tensor(list(map(word_ids, prompts)), device=device)

    def loss(batch: int) -> Tensor:
        rows = torch.randint(len(latents), (batch,), device=device)
        order, chance = torch.rand(2, *words[rows].shape, device=device)
        even, prompted = torch.rand(2, batch, device=device)
        ids = words[rows].gather(1, order.argsort())
        ids = ids * (chance > _WORD_DROPOUT) * (prompted[:, None] > _PROMPT_DROPOUT)
        clean, sigma = latents[rows], 2 * even / (1 + even)
        noise = torch.randn_like(clean)
        with _mixed_precision(device):
            velocity = network(
                clean.lerp(noise, sigma.view(-1, 1, 1, 1)),
                1000 * sigma,
                context=embed(ids),
                speaker_embeds=clean.new_zeros(batch, 512),
                lyric_token_idx=ids.new_zeros(batch, 1),
            )
        return functional.mse_loss(velocity.float(), noise - clean)

    return network, loss


_OBJECTIVES = {"classifier": _classifier, "vae": _vae, "flow": _flow}


def _mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


def _fit(
    network: nn.Module, loss: Callable[[int], Tensor], budget: Budget, folder: Path, name: str
) -> None:
    weights = dict(network.named_parameters())
    matrices = {k: w for k, w in weights.items() if w.ndim > 1 and min(w.flatten(1).shape) >= 64}
    optimisers = (
        Muon(matrices.values(), lr=0, weight_decay=0.05),
        torch.optim.AdamW([w for k, w in weights.items() if k not in matrices], betas=(0.9, 0.98)),
    )
    checkpoint, parts, step, spent_s = folder / f"{name}.pt", (network, *optimisers), 0, 0.0
    if checkpoint.exists():
        step, spent_s, *states = torch.load(checkpoint, map_location="cpu")
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    torch.manual_seed(step)
    began, saved_s = time.monotonic() - spent_s, spent_s
    while True:
        step += 1
        rate = budget.learning_rate * min(1, step / 40, 1.5 * (1 - spent_s / budget.seconds))
        network.zero_grad()
        (value := loss(budget.batch)).backward()
        # ACE-Step's linear attention can divide by nearly nothing, and such a step is skipped.
        is_finite = nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite()
        for optimiser in optimisers if is_finite else ():
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
        if (spent_s := time.monotonic() - began) >= budget.seconds:
            break
        if spent_s > saved_s + _SAVE_EVERY_S:
            with atomic(checkpoint) as scratch:
                torch.save([step, spent_s, *(part.state_dict() for part in parts)], scratch)
            print(f"{name}: step {step}, loss {value.item():.4f}", flush=True)
            saved_s = spent_s
    unused = {k for k, weight in weights.items() if weight.grad is None}
    trained = {k: v.bfloat16() for k, v in network.state_dict().items() if k not in unused}
    save_weights(trained, weights_path(folder, name), **_FORMAT, steps=str(step))
    checkpoint.unlink(missing_ok=True)
    count = sum(tensor.numel() for tensor in trained.values())
    print(f"{name}: {count / 1e6:.1f}M weights, {step} steps, loss {value.item():.4f}", flush=True)
