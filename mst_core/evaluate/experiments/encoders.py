"""Table 5: the picture through CLIP, ViT or both.

An adapter sees only through the encoders that it was trained on, so each row needs its own. A
picture that is read as words needs none.
"""

from dataclasses import replace
from pathlib import Path

from ...backbones.adapter.choice import NO_ADAPTER
from ..arms import Arm
from ..bench import Bench
from ..findings import Experiment, Findings, Part
from ..parts import examples, headlines, side_by_side, study_rows

_ENCODERS = ("clip+vit", "clip", "vit")


def _arms(bench: Bench) -> tuple[dict[str, Arm], dict[str, str]]:
    """Those that can run, and why each of the others cannot."""
    adapters: dict[str, Path | None] = {}
    for path in (bench.settings.adapter, *bench.settings.other_adapters):
        if adapter := bench.restyles.carrier(path).adapter:
            adapters[adapter.layout.encoder] = path
    arms, not_run = {}, {}
    for encoder in _ENCODERS:
        adapted, read = f"{encoder}, adapter", f"{encoder}, read as words"
        if reason := bench.restyles.unseen(encoder):
            not_run[encoder] = reason
            continue
        if encoder in adapters:
            arms[adapted] = replace(bench.default, encoder=encoder, adapter=adapters[encoder])
        else:
            not_run[adapted] = (
                f"No adapter sees through {encoder}; train one with mst train adapter --encoder "
                f"{encoder}, and name it with --other-adapter."
            )
        arms[read] = replace(bench.default, encoder=encoder, adapter=Path(NO_ADAPTER))
    return arms, not_run


def find(bench: Bench) -> Findings:
    arms, not_run = _arms(bench)
    found = bench.run_named(arms)
    parts: list[Part] = [
        *side_by_side(bench, "encoder", found, next(iter(found))),
        *examples(found, 1),
    ]
    return Findings(parts, headlines(found), not_run, study=study_rows(found))


EXPERIMENT = Experiment(
    "Encoders (Table 5)", lambda bench: bench.tasks(_arms(bench)[0].values()), find
)
