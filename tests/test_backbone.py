"""`Backbone` is the whole contract, and threads may share one."""

import ast
import copy
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
import torch
from support import DEMO_PICTURE, ROOT, shape, tones
from tiny_maa3 import write_tiny_maa3
from tiny_pairs import random_adapter

from mst_core import (
    Audio,
    Backbone,
    EditSettings,
    Frames,
    MSTError,
    Storyboard,
    Style,
    check_backbone,
    load_maa3,
    load_starter,
    preparing,
    read_picture,
    restyle,
    with_adapter,
)
from mst_core.backbones.loading import abilities_of
from mst_core.corrections import Corrections
from mst_core.training.adapter.objectives import objective_for
from mst_core.types import ChromaEstimator, Encoded, SamplerDefaults

DECLARED = {name for name in [*vars(Backbone), *Backbone.__annotations__] if name[0] != "_"}
CLASSES = {"Backbone", "CodecBackbone", "HostBackbone", "MakeAnAudio3", "Starter"}
OWN = ("backbones/starter/", "backbones/maa3/", "backbones/codec/", "nodes/host/", "training/starter/")  # fmt: skip
GENERIC = [
    path
    for folder in ("mst_core", "nodes")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if not any(part in path.as_posix() for part in OWN)
]


def is_backbone(node):
    last = ast.unparse(node).split(".")[-1].lstrip("_")
    return last in ("backbone", "carrier")


def breaches(code):
    """Each place where `code` probes a backbone, asks for its class, or uses an undeclared name."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute) and is_backbone(node.value):
            if node.attr not in DECLARED:
                yield ast.unparse(node)
        elif isinstance(node, ast.Call) and node.args:
            probes = ("getattr", "hasattr", "setattr", "vars", "type", "isinstance", "issubclass")
            named = {name.id for name in ast.walk(node.args[-1]) if isinstance(name, ast.Name)}
            if ast.unparse(node.func) in probes and (is_backbone(node.args[0]) or named & CLASSES):
                yield ast.unparse(node)


@pytest.mark.parametrize(
    "code",
    [
        "getattr(bench.backbone, 'tapping', None)",
        "vars(backbone)['cache'] = 1",
        "backbone.__dict__",
        "isinstance(model, Starter | MakeAnAudio3)",
        "self._backbone.codec",
    ],
)
def test_a_breach_of_the_contract_is_noticed(code):
    assert list(breaches(code))


def test_generic_code_uses_only_what_backbone_declares():
    assert len(GENERIC) > 100
    assert [(path.name, use) for path in GENERIC for use in breaches(path.read_text())] == []


class Sealed:
    """Passes on what `Backbone` declares, and fails the test on any other name."""

    __slots__ = ("__weakref__", "_inner")

    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        assert name in DECLARED
        return getattr(self._inner, name)


def test_the_starter_behind_the_bare_contract_gives_the_same_samples(clip):
    story = Storyboard([Style("harp"), Style("", read_picture(DEMO_PICTURE))])
    sealed = Sealed(load_starter())
    results = (restyle(clip, story, backbone=one).audio.waveform for one in (None, sealed))
    assert torch.equal(*results)
    assert not check_backbone(sealed).failed


class Smallest(Backbone):
    """Its latent is the waveform, and every style plays it backwards."""

    name, frame_rate_hz = "the smallest", 22_050
    recipe = SamplerDefaults(2, 0.9, 0.0, 1.0, 1, 0.1, 1, steering=(0.0, 1.0), depth=(1.0, 1.0))

    def encode(self, audio, sheet=None):
        assert sheet is None
        return Encoded(audio, audio.waveform[None], description="tones")

    def decode(self, latent, source):
        return Audio(latent[0], source.audio.sample_rate)

    def condition(self, style, source):
        return source.latent if style.text == "tones" else source.latent.flip(-1)

    def run(self, source, conditions, loop):
        return loop({k: lambda x, s, v=v: (x - v) / s for k, v in conditions.items()})

    def listener(self, source, is_exact, whole, on_step):
        def hear(latent):
            return Frames(latent[0] * torch.arange(12.0)[:, None], rate_hz)

        rate_hz = self.frame_rate_hz
        return ChromaEstimator(lambda latent: [hear(latent)], hear(source.latent))


def test_the_required_members_are_enough_and_the_rest_is_refused_in_a_sentence():
    audio, backbone = tones([60, 67]), Smallest()
    assert shape(restyle(audio, "any", backbone=backbone).audio) == shape(audio)
    with pytest.raises(MSTError, match="cannot reach this backbone's attention"):
        restyle(audio, "any", EditSettings(method="rf-edit"), backbone=backbone)
    with pytest.raises(MSTError, match="cannot take a cross-adapter"):
        with_adapter(backbone, load_starter().adapter)
    with pytest.raises(MSTError, match="cannot be trained on the smallest"):
        objective_for(backbone)


def test_no_lead_sheet_is_heard_for_a_backbone_that_uses_none(monkeypatch):
    monkeypatch.setattr(preparing, "hear", lambda *_: pytest.fail("It was heard."))
    assert restyle(tones([60]), "any", backbone=Smallest()).arrangement is None
    with pytest.raises(MSTError, match="cannot use bpm"):
        restyle(tones([60]), "any", backbone=Smallest(), corrections=Corrections(bpm=90))


def test_abilities_are_known_without_weights():
    everything = Corrections(90, "3/4", 0.0, "C | G")
    abilities_of("starter").require(midi=True, stems=True, corrections=everything)
    abilities_of("maa3").require(corrections=Corrections())
    for wish, message in [
        ({"midi": True}, "gives no MIDI.*mst describe --midi"),
        ({"stems": True}, "gives no stems"),
        ({"corrections": Corrections(bpm=90, downbeat=0.0)}, "cannot use bpm or downbeat"),
    ]:
        with pytest.raises(MSTError, match=f"Make-An-Audio 3 {message}"):
            abilities_of("maa3").require(**wish)


def test_a_restyle_plants_nothing_on_a_backbone_and_does_not_keep_it_alive(clip):
    backbone = copy.copy(load_starter())
    before = dict(vars(backbone))
    restyle(clip, Style("harp", read_picture(DEMO_PICTURE)), backbone=backbone)
    assert vars(backbone) == before
    alive = weakref.ref(backbone)
    del backbone
    gc.collect()
    assert alive() is None


def overlapped(first, second, layer):
    """Run `second` on another thread, from start to end, while `first` is inside `layer`."""
    main, results = threading.current_thread(), []

    def interrupt(*_):
        if threading.current_thread() is main and not results:
            with ThreadPoolExecutor(1) as pool:
                results.append(pool.submit(second).result())

    with layer.register_forward_pre_hook(interrupt):
        return first(), *results


@pytest.mark.parametrize("name", ["starter", "maa3"])
def test_threads_that_share_a_backbone_get_the_results_of_running_in_turn(name, clip, tmp_path):
    """The interrupted edit has both a picture and a tap attached."""
    if name == "starter":
        backbone = load_starter()
        layer = backbone.director.layers[1]
    else:
        model = load_maa3(write_tiny_maa3(tmp_path))
        core = lambda name: import_module(f"mst_core.{name}")  # noqa: E731
        backbone, layer = with_adapter(model, random_adapter(core, model.mount)), model.dit
    picture = Style("", read_picture(DEMO_PICTURE))
    short = Audio(clip.waveform[:, :50_000], clip.sample_rate)
    tapped = EditSettings(method="rf-edit", steps=2, held_share=1, melody=0)

    def job(audio, style, settings):
        options = {"source": "piano", "backbone": backbone}
        return lambda: restyle(audio, style, settings, **options).audio.waveform

    jobs = job(clip, picture, tapped), job(short, "heavy metal", EditSettings(steps=2, melody=0))
    in_turn = [one() for one in jobs]
    together = overlapped(*jobs, layer)
    assert [torch.equal(*pair) for pair in zip(in_turn, together, strict=True)] == [True, True]
