"""What the words and the picture each give. All three are scored against the words."""

from dataclasses import replace

from ..arms import Arm
from ..bench import Bench
from ..findings import Experiment, Findings, Part
from ..parts import examples, headlines, side_by_side, study_rows


def _arms(bench: Bench) -> dict[str, Arm]:
    both = bench.default
    return {
        "words": replace(both, picture="none"),
        "picture": replace(both, words="none"),
        "both": both,
    }


def find(bench: Bench) -> Findings:
    found = bench.run_named(_arms(bench))
    study = [row for name in ("words", "both") for row in study_rows({"flowedit": found[name]})]
    parts: list[Part] = [*side_by_side(bench, "prompt", found, "both"), *examples(found)]
    return Findings(parts, headlines(found), study=study)


EXPERIMENT = Experiment(
    "Words, picture and both", lambda bench: bench.tasks(_arms(bench).values()), find
)
