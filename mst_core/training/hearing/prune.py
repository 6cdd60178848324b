"""Cutting a transcriber down, so that what is left still says nearly the same."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...features.hearing.transcriber import Layout, Transcriber
from ...features.layers import RollBlock


@torch.no_grad()
def pruned(teacher: Transcriber, layout: Layout, bands: Tensor) -> Transcriber:
    """`teacher` with the blocks of `layout`, each refitted on what it meets in the spectra `bands`."""
    whole = [
        (steps, gap, own[2]) for (steps, gap, _), own in zip(layout, teacher.layout, strict=True)
    ]
    student = Transcriber(teacher.width, whole).to(bands.device)
    student.load_state_dict(teacher.state_dict())
    hooks = [
        block.register_forward_pre_hook(lambda own, x, n=hidden: _narrow(own, x[0], n))
        for block, (*_, hidden) in zip(student.blocks, layout, strict=True)
    ]
    student(bands)
    for hook in hooks:
        hook.remove()
    student.layout = layout
    return student


def _narrow(block: RollBlock, x: Tensor, hidden: int) -> None:
    """In place, keep the `hidden` channels of each stage that best stand in for the others."""
    h, mixed = block.mixed(x)
    gated, both = block.gated(h, mixed).flatten(0, 2), torch.cat([h.flatten(0, 2), mixed], dim=1)
    # Most cells are silent, and what a block adds is largest in the others.
    added = block.out(gated)
    weights = added.norm(dim=1, keepdim=True).sqrt()
    units = _needed(gated, added, weights, hidden, 1)
    expanded = block.expand(both)[:, torch.cat([units, units + gated.shape[1]])]
    channels = _needed(both, expanded, weights, hidden, 2)
    block.expand = _fitted(both[:, channels], expanded, weights)
    kept = channels[:hidden]
    block.along_time.weight = nn.Parameter(block.along_time.weight[kept])
    block.along_time.bias = nn.Parameter(block.along_time.bias[kept])
    block.along_pitch = nn.Parameter(block.along_pitch[kept])
    block.out = _fitted(block.gated(*block.mixed(x)).flatten(0, 2), added, weights)


def _needed(inputs: Tensor, outputs: Tensor, weights: Tensor, count: int, groups: int) -> Tensor:
    """The columns of `inputs` that stay, `count` at the same places in each of its `groups`.

    One place at a time goes, the one whose loss least squares best makes up for (Hassibi and
    Stork, 1993).
    """
    gram, cross = _moments(inputs, outputs, weights)
    columns = torch.arange(inputs.shape[1], device=inputs.device).view(groups, -1)
    while columns.shape[1] > count:
        kept = functional.pad(columns.flatten(), (0, 1), value=inputs.shape[1])
        inverse = gram[kept][:, kept].inverse()
        costs = (inverse @ cross[kept]).square().sum(dim=1) / inverse.diagonal()
        costs = costs[:-1].view_as(columns).sum(dim=0)
        columns = columns[:, costs.argsort()[1:].sort().values]
    return columns.flatten()


def _fitted(inputs: Tensor, outputs: Tensor, weights: Tensor) -> nn.Linear:
    solution = torch.linalg.solve(*_moments(inputs, outputs, weights)).float()
    layer = nn.Linear(inputs.shape[1], outputs.shape[1])
    layer.weight, layer.bias = map(
        nn.Parameter, (solution[:-1].T.contiguous(), solution[-1].clone())
    )
    return layer


def _moments(inputs: Tensor, outputs: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The two sides of the normal equations, with a last input of 1 and a slight ridge."""
    inputs = functional.pad(inputs, (0, 1), value=1.0) * weights
    gram = (inputs.T @ inputs).double()
    gram.diagonal().mul_(1.0001).add_(1e-6)
    return gram, (inputs.T @ (outputs * weights)).double()
