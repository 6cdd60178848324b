"""What chroma guidance keeps of the tune, and what that costs in style."""

from ..arms import Arm
from ..bench import Bench
from ..findings import Experiment, Findings, Part
from ..parts import examples, headlines, side_by_side, study_rows

_OFF = "off"


def _arms(bench: Bench) -> dict[str, Arm]:
    return {
        f"melody {melody:g}" if melody else _OFF: bench.default.edited(melody=melody)
        for melody in sorted({0.0, bench.settings.edit.melody, 1.0})
    }


def find(bench: Bench) -> Findings:
    found = bench.run_named(_arms(bench))
    parts: list[Part] = [*side_by_side(bench, "guidance", found, _OFF), *examples(found)]
    return Findings(parts, headlines(found), study=study_rows(found))


EXPERIMENT = Experiment(
    "Guidance off and on", lambda bench: bench.tasks(_arms(bench).values()), find
)
