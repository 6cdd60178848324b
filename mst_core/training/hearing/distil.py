"""Teaching a quick transcriber to say what a slow one says (Hinton et al., 2015)."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from ...features.hearing.transcriber import STRIDE, Heard, Layout, Transcriber, spectra
from ...features.spectrum import FRAME_RATE_HZ, HOP, RATE_HZ
from ..loop import Losses, Run, train
from .prune import pruned
from .render import Soundfont, record, render
from .song import Song
from .train_transcriber import FRAMES, melody_logits

# The blocks that look far have no need of fine time, and so can afford more channels.
STUDENT: Layout = ((1, 1, 64), (2, 1, 80), (2, 2, 80), (4, 2, 96), (4, 4, 96), (1, 1, 64))
_PRUNING_CLIPS = 16
_CLIPS = 2  # in a step
_POOL, _USES = 150, 3  # a clip costs as much to make and label as to learn from


def sounds(
    songs: Callable[[Random, float], Song], fonts: Sequence[Soundfont], first: int
) -> Iterator[Tensor]:
    """The `spectra` of performances, a batch of one at a time, from the seed `first` on.

    Every other one is muddled into a sound that no soundfont makes and only a teacher can label,
    so that its student also agrees with it on real recordings.
    """
    last = None
    for seed in count(first):
        rng = Random(f"distil {seed}")
        made = render(songs(rng, (FRAMES - 1) / FRAME_RATE_HZ), rng.choice(fonts), rng)
        dry = torch.from_numpy(made.wave[None, : (FRAMES - 1) * HOP]).float()
        if last is None:
            yield spectra(record(dry, RATE_HZ), tuning=rng.gauss(0, 0.08))
        else:
            yield _mottled(spectra(record(_muddled(dry, last), RATE_HZ)))
        last = dry if last is None else None


def student_of(teacher: Transcriber, clips: Callable[[int], Iterator[Tensor]]) -> Transcriber:
    """Where a student starts from. `clips` are as `sounds` gives them."""
    return pruned(teacher, STUDENT, torch.cat(list(islice(clips(0), _PRUNING_CLIPS))))


def distil(
    student: Transcriber, teacher: Transcriber, clips: Callable[[int], Iterator[Tensor]], run: Run
) -> None:
    """Train `student` for `run`, from the weights that it has."""
    teacher.to(run.device)

    def losses(step: int) -> Iterator[Losses]:
        rng, fresh = Random(step), clips(_PRUNING_CLIPS + step * _CLIPS)
        pool: list[tuple[Tensor, ...]] = []
        for done in count():
            while len(pool) < min(_USES * _POOL, _USES * _CLIPS + 2 * done):
                bands = next(fresh).to(run.device)
                with torch.no_grad():
                    pool += [(bands, *teacher(bands))] * _USES
            batch = [pool.pop(rng.randrange(len(pool))) for _ in range(_CLIPS)]
            bands, *taught = map(torch.cat, zip(*batch, strict=True))
            yield _differences(student(bands), Heard(*taught))

    train(student, losses, run, learning_rate=6e-4)


def _muddled(main: Tensor, other: Tensor) -> Tensor:
    """Each of `main`, wavering, with an echo or a chorus of itself and `other` behind it."""
    batch, samples = main.shape

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(batch, 1, device=main.device)

    def warped(wave: Tensor, semitones: Tensor, delay_s: Tensor | float) -> Tensor:
        knots = torch.randn(batch, 1, 40, device=main.device)
        wobble = functional.interpolate(knots, samples, mode="linear")[:, 0] * uniform(0, 0.6) ** 3
        drift = (2 ** ((semitones + wobble) / 12) - 1).cumsum(dim=1) - delay_s * RATE_HZ
        at = torch.arange(samples, device=main.device) + drift.floor().long()
        before, after = (wave.gather(1, (at + step) % samples) for step in (0, 1))
        return before.lerp(after, drift % 1)

    pitch = uniform(-2.5, 2.5).round()
    mix = warped(main, pitch, 0.0)
    mix += warped(main, pitch + uniform(-0.1, 0.1), uniform(0.1, 0.7) ** 2) * uniform(0, 1) ** 2
    mix += warped(other, uniform(-2.5, 2.5).round(), 0.0) * uniform(0, 1) ** 2
    return mix / (mix.std(dim=1, keepdim=True) + 1e-6)


def _mottled(bands: Tensor) -> Tensor:
    """`spectra` with gains that wander over pitch and time, as the partials of real notes do."""
    noise = torch.randn(len(bands), 1, 67, 12, device=bands.device)
    depth = 0.5 * torch.rand_like(noise[..., :1, :1])
    return bands * functional.interpolate(depth * noise, bands.shape[2:], mode="bilinear").exp()


def _differences(heard: Heard, taught: Heard) -> Losses:
    """Divergences, weighted as the true notes are; and plain distances wherever a note may be.

    The follower reads logits and timbres there, even those whose probability is near 0 or 1.
    """

    def divergence(ours: Tensor, theirs: Tensor) -> Tensor:
        target, bce = theirs.sigmoid(), functional.binary_cross_entropy_with_logits
        return bce(ours, target, reduction="none") - bce(theirs, target, reduction="none")

    def distance(ours: Tensor, theirs: Tensor, weight: Tensor) -> Tensor:
        errors = functional.huber_loss(ours, theirs, reduction="none")
        return (errors * weight).mean() / (weight.mean() + 1e-3)

    notes = divergence(heard.rolls[:, :2], taught.rolls[:, :2]).mean(dim=(0, 2, 3))
    tune = divergence(melody_logits(heard.rolls), melody_logits(taught.rolls)).mean(dim=(0, 2, 3))
    active = taught.rolls[:, :2].amax(dim=1).sigmoid()
    votes, programs = taught.programs.softmax(dim=-1), heard.programs.log_softmax(dim=-1)
    return {
        "notes": 10 * notes[0] + 30 * notes[1],
        "melody": 40 * tune[0] + 160 * tune[1],
        "logits": 0.1 * distance(heard.rolls, taught.rolls, active[:, None]),
        "timbres": 0.05 * distance(heard.timbres, taught.timbres, active[..., ::STRIDE, None]),
        "drums": 2 * divergence(heard.drums, taught.drums).mean(),
        "programs": 0.02 * functional.kl_div(programs, votes, reduction="none").sum(dim=-1).mean(),
    }
