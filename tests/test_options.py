"""An option is declared once, and its checks, its flag and its help follow."""

from dataclasses import replace

import pytest

from mst_core import EditSettings, MSTError
from mst_core.cli.common import settings_of
from mst_core.cli.main import _parser
from mst_core.data.settings import BuildSettings
from mst_core.evaluate.settings import EvaluateSettings
from mst_core.settings import options_of
from mst_core.training.adapter.settings import TrainSettings
from mst_core.training.painter.settings import PainterSettings
from mst_core.training.rewards.settings import RewardSettings, TuneSettings

COMMANDS = {
    EvaluateSettings: "evaluate in -o out",
    BuildSettings: "dataset build in -o out",
    TrainSettings: "train adapter in -o out",
    PainterSettings: "train painter in -o out",
    RewardSettings: "train reward in -o out",
    TuneSettings: "train image-lora in -o out --model m --rewards r",
}


def parsed(kind, *flags):
    return settings_of(kind, _parser().parse_args([*COMMANDS[kind].split(), *flags]))


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_command_has_the_defaults_and_the_limits_of_its_settings(kind):
    assert parsed(kind) == kind()
    for name, option in options_of(kind).items():
        if option.limits:
            flag, high = f"--{name.replace('_', '-')}", option.limits[1]
            assert getattr(parsed(kind, flag, str(high)), name) == high
            with pytest.raises(MSTError, match=f"^{name} must be between"):
                parsed(kind, flag, str(high + 1))


@pytest.mark.parametrize("kind", [EditSettings, *COMMANDS])
def test_python_callers_meet_the_same_checks(kind):
    for name, option in options_of(kind).items():
        wrong = ["other"] * bool(option.choices)
        if option.limits:
            wrong += [option.limits[0] - 1, float("nan")]
            wrong += [option.limits[0] + 0.5] * (option.kind is int)
        for value in wrong:
            with pytest.raises(MSTError, match=f"^{name} must be "):
                replace(kind(), **{name: value})


def test_flags_are_read_as_people_type_them_but_a_models_name_is_left_alone():
    typed = parsed(TrainSettings, "--text-drop", "25%", "--encoder", "ViT", "--batch", "8.0")
    assert (typed.text_drop, typed.encoder, typed.batch) == (0.25, "vit", 8)
    assert parsed(PainterSettings, "--llm", "Cafe\u0301").llm == "Cafe\u0301"
    loras = parsed(EvaluateSettings, "--image-model", "m", "--lora", "a", "--lora", "b").loras
    assert [path.name for path in loras] == ["a", "b"]
