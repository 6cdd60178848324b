"""The cross-adapter on the starter and on Make-An-Audio 3, and its file."""

import json
from dataclasses import replace
from importlib import import_module

import pytest
import torch
from PIL import Image, ImageOps
from random_listeners import save_clip
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support import DEMO_PICTURE, seeded
from tiny_maa3 import write_tiny_maa3
from tiny_pairs import hooks_on, random_adapter
from torch.testing import assert_close

from mst_core import (
    MSTError,
    PictureReading,
    Style,
    load_maa3,
    load_starter,
    read_picture,
    restyle,
    with_adapter,
)
from mst_core.backbones.adapter.choice import SHIPPED
from mst_core.backbones.adapter.conditioning import picture_notes, style_conditioning
from mst_core.backbones.adapter.mount import ImageKeysValues
from mst_core.backbones.adapter.network import AdapterLayout, CrossAdapter
from mst_core.backbones.adapter.storage import load_adapter, save_adapter
from mst_core.backbones.maa3.attention import mount_maa3
from mst_core.backbones.maa3.dit import DiT
from mst_core.backbones.starter.backbone import SHIPPED as STARTER
from mst_core.backbones.starter.latent import TRAIT_SIZES, by_trait
from mst_core.backbones.starter.palette import TRAITS
from mst_core.features.clip import load_clip
from mst_core.features.vision import Encoder
from mst_core.paths import find_paths
from mst_core.types import PICTURE_ENCODERS


def core(name):
    return import_module(f"mst_core.{name}")


@pytest.fixture(scope="module")
def beach():
    return read_picture(DEMO_PICTURE)


@pytest.fixture(scope="module")
def maa3(tmp_path_factory):
    return load_maa3(write_tiny_maa3(tmp_path_factory.mktemp("maa3")))


@pytest.fixture(scope="module", params=["starter", "maa3"])
def backbone(request, maa3):
    return maa3 if request.param == "maa3" else load_starter()


@pytest.fixture(scope="module")
def velocity(backbone, clip):
    source = backbone.encode(clip)
    x = torch.randn(source.latent[..., :256].shape, generator=seeded())

    def of(adapter, style, name="it"):
        model = with_adapter(backbone, adapter)
        conditions = {
            "it": model.condition(style, source),
            "none": model.condition(Style(), source),
        }
        with torch.no_grad():
            return model.run(source, conditions, lambda v: v[name](x, 0.9))

    return of


def test_an_untrained_adapter_changes_nothing(backbone, velocity, beach):
    adapter = random_adapter(core, backbone.mount, trained=False)
    assert torch.equal(velocity(adapter, Style("jazz", beach)), velocity(None, Style("jazz")))


def test_only_the_branch_with_a_picture_sees_it(backbone, velocity, beach):
    adapter, words = random_adapter(core, backbone.mount), velocity(None, Style("jazz"))
    assert not torch.equal(velocity(adapter, Style("jazz", beach)), words)
    assert torch.equal(velocity(adapter, Style("jazz", beach), "none"), velocity(None, Style()))
    assert torch.equal(velocity(adapter, Style("jazz", beach, 0)), words)
    assert torch.equal(
        velocity(adapter, Style("jazz", beach, 1)), velocity(adapter, Style(picture=beach))
    )


def test_image_weight_has_no_jumps(maa3, beach):
    model, x = with_adapter(maa3, random_adapter(core, maa3.mount)), torch.ones(1, 20, 9)

    def at(weight):
        conditions = {"it": model.condition(Style("jazz", beach, weight), None)}
        return model.run(None, conditions, lambda v: v["it"](x, 0.9))

    for weight, near in ((0, 1e-4), (0.5, 0.4999), (0.5, 0.5001), (1, 0.9999)):
        assert (at(weight) - at(near)).norm() < 0.01 * (at(0) - at(1)).norm()


def test_the_starters_adapter_shares_the_frozen_query_and_output_layers():
    """Given the text's own keys and values, it reads what the text attention reads."""
    starter = load_starter()
    attention = starter.director.layers[0].multihead_attn
    x, text = torch.randn(2, 1, 5, 128, generator=seeded())
    _, keys, values = (text @ attention.in_proj_weight.T + attention.in_proj_bias).chunk(3, -1)
    alone = attention(x, text, text)[0]
    with ImageKeysValues(
        starter.mount, keys.expand(3, 1, -1, -1), values.expand(3, 1, -1, -1)
    ).attached():
        assert_close(attention(x, text, text)[0], 2 * alone - attention.out_proj.bias)


def test_the_picture_lies_just_before_the_first_frame(maa3):
    """A key equal to a frame's query, rotated alike, would score highest; here two compete."""
    query = torch.randn(1, 1, 1, 24, generator=seeded())
    frame = maa3.mount.rotate(query, torch.tensor([-1]))
    keys, values = query.view(1, 1, 24).repeat(1, 2, 1) * 20, torch.eye(2, 24)[None]
    read = ImageKeysValues(maa3.mount, keys, values)._read(keys, values, frame)
    assert read[0, 0, 1] > 0.95


def test_hooks_are_gone_after_a_failed_call(maa3, beach):
    picture = style_conditioning(
        with_adapter(maa3, random_adapter(core, maa3.mount)), Style(picture=beach)
    ).picture
    with pytest.raises(ZeroDivisionError), picture.attached():
        hooks_on(maa3.dit) / 0
    assert hooks_on(maa3.dit) == 0


def test_it_has_the_papers_size_on_the_full_model():
    with torch.device("meta"):
        mount = mount_maa3(DiT(20, 1024, width=768, heads=32, depth=16))
        adapter = CrossAdapter(AdapterLayout.on(mount, {}, {"clip": 512, "vit": 768}, 16))
    assert round(sum(weight.numel() for weight in adapter.parameters()), -5) == 46_200_000


def test_pictures_blend_evenly(beach):
    night = ImageOps.invert(beach.look.pictures[0])
    one, other, both = (
        style_conditioning(load_starter(), Style(picture=picture)).picture.values
        for picture in (beach, read_picture(night), read_picture([night, DEMO_PICTURE]))
    )
    assert not torch.allclose(one, other, atol=0.01)
    assert_close(both, (one + other) / 2, atol=1e-4, rtol=0)


def test_several_pictures_are_named_by_lines_or_bars(tmp_path):
    (tmp_path / "a|b.png").touch()
    names = [path.name for path in find_paths("x.png | y.png\na|b.png", tmp_path)]
    assert names == ["x.png", "y.png", "a|b.png"]


def test_an_edited_or_hand_built_reading_counts_as_words(beach):
    starter = load_starter()
    for picture, note in (
        (replace(beach, prompt="tuba"), "Your own words"),
        (PictureReading(0.5, 0.5, "tuba"), "read as words"),
    ):
        assert style_conditioning(starter, Style(picture=picture)) == ([("tuba", 1.0)], None)
        assert note in picture_notes(starter, Style(picture=picture))[0]


def test_an_adapter_refuses_features_from_another_clip(beach):
    starter = load_starter()
    adapter = random_adapter(core, starter.mount, ({"clip": "theirs"}, {"clip": 4}))
    seen = read_picture(DEMO_PICTURE, clip=Encoder("theirs", lambda _: torch.arange(4.0)))
    assert (
        style_conditioning(with_adapter(starter, adapter), Style(picture=seen)).picture is not None
    )
    with pytest.raises(MSTError, match=r"through theirs, but got ViT-B-16-SigLIP"):
        style_conditioning(with_adapter(starter, adapter), Style(picture=beach))


def test_an_adapter_is_shown_the_clip_that_it_names_whichever_read_the_picture(beach, tmp_path):
    """As one from 0.3.0 is, whose CLIP was LAION's, in Transformers' format."""
    starter, folder = load_starter(), str(save_clip(tmp_path / "older"))
    adapter = random_adapter(core, starter.mount, ({"clip": folder}, {"clip": 8}))
    shown = style_conditioning(with_adapter(starter, adapter), Style(picture=beach))
    keys, _ = adapter({"clip": load_clip(folder).embed_pictures(beach.look.pictures)})
    assert_close(shown.picture.keys, keys)
    assert shown.sentences == [("", 1.0)]  # a user's adapter has its own idea of the picture


def test_another_clip_reads_by_its_own_texts_and_is_not_swapped_for_the_shipped_one(tmp_path):
    seen = read_picture(DEMO_PICTURE, "clip", clip=save_clip(tmp_path / "other"))
    assert seen.look.features("clip").shape == (1, 8)
    assert style_conditioning(load_starter(), Style(picture=seen)) == ([(seen.prompt, 1.0)], None)


def test_the_shipped_adapter_is_the_default_and_the_source_may_have_a_picture(clip, beach):
    result = restyle(clip, Style(picture=beach), source=Style("piano", beach, 0.25))
    assert (result.source, result.style) == ("piano, the picture", "the picture")
    assert f'shipped cross-adapter (clip+vit), and reads as "{beach.prompt}"' in str(result)
    assert result.moved > 0.3


def test_words_beside_a_picture_keep_what_they_name(beach):
    starter = load_starter()

    def lead(style):
        ((words, _),), picture = style_conditioning(starter, style)
        with picture.attached():
            logits = starter.director(torch.zeros(1, sum(TRAIT_SIZES)), starter.tokens(words))
        return TRAITS["lead"][by_trait(logits)["lead"].argmax()]

    assert [lead(Style(words, beach)) for words in ("cello", "banjo")] == ["cello", "banjo"]


@pytest.mark.parametrize("encoder", PICTURE_ENCODERS)
def test_the_shipped_adapter_needs_no_words_to_tell_a_storm_from_a_beach(encoder):
    starter = load_starter()

    def darkness(path):
        shown = style_conditioning(starter, Style(picture=read_picture(path, encoder))).picture
        with shown.attached():
            odds = starter.director(torch.zeros(1, sum(TRAIT_SIZES)), starter.tokens(""))
        return by_trait(odds)["tone"][0].softmax(dim=0)[TRAITS["tone"].index("dark")]

    assert darkness(DEMO_PICTURE.with_stem("mst_demo_storm")) > 0.5 > 0.2 > darkness(DEMO_PICTURE)


def test_the_picture_and_its_reading_typed_as_words_give_the_same_instruments(clip, beach):
    seen, typed = (restyle(clip, style) for style in (Style(picture=beach), beach.prompt))
    assert seen.arrangement.tracks[0].instrument == typed.arrangement.tracks[0].instrument
    assert seen.arrangement.tracks[0].instrument in beach.prompt


def test_the_command_line_takes_an_adapter_or_none_and_several_pictures(mst, clip_file, tmp_path):
    save_adapter(random_adapter(core, load_starter().mount), tmp_path / "mine.safetensors")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    start = ("restyle", clip_file, "-o", "out.wav", "--steps", 2, "--image", "red.png")
    _, said, _ = mst(*start, "--image", DEMO_PICTURE, "--adapter", "mine.safetensors")
    assert "cross-adapter mine.safetensors (vit)" in said
    assert "read as words" in mst(*start, "--adapter", "None")[1]
    assert "gone.png does not exist" in mst(*start, "--image", "gone.png", "--image", "red.png")[2]
    described = json.loads(mst("describe", "red.png", "--json")[1])
    assert list(described) == ["valence", "energy", "prompt", "subject"]


def test_an_adapter_for_another_backbone_is_refused_before_it_loads(mst, clip_file, maa3):
    options = ("--style", "jazz", "--backbone", "maa3", "--weights", "nowhere")
    status, _, error = mst("restyle", clip_file, "-o", "out.wav", *options, "--adapter", SHIPPED)
    assert status == 1
    assert "trained for the starter, but the backbone is Make-An-Audio 3" in error
    deeper = replace(maa3.mount, sites=maa3.mount.sites * 2)
    retrained = replace(load_starter().mount, weights="other")
    for backbone, mount in ((maa3, deeper), (load_starter(), retrained)):
        with pytest.raises(MSTError, match="another size or with other weights"):
            with_adapter(backbone, random_adapter(core, mount))


def test_a_file_of_version_1_opens(tmp_path):
    metadata = {
        "kind": "cross-adapter", "version": "1", "backbone": "ACE-Step 1", "weights": "",
        "encoders": '{"vit": "a"}', "feature_widths": '{"vit": 2}',
        "tokens": "1", "token_width": "2", "blocks": "1", "width": "2",
    }  # fmt: skip
    tensors = {f"{name}.weight": torch.eye(2) for name in ("project.vit", "keys", "values")}
    tensors |= {"project.vit.bias": torch.zeros(2), "norm.bias": torch.ones(2)}
    save_file(tensors | {"norm.weight": torch.ones(2)}, tmp_path / "old", metadata)
    keys, _ = load_adapter(tmp_path / "old")({"vit": torch.tensor([[3.0, 5.0]])})
    assert keys.flatten().tolist() == pytest.approx([0, 2], abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": "2"}, "upgrade"),
        ({"kind": "lora"}, "not a cross-adapter"),
        ({"tokens": "1000000000"}, "damaged"),
        ({"encoders": '["vit"]'}, "damaged"),
        ({"width": "wide"}, "damaged"),
    ],
)
def test_a_wrong_file_is_named(change, message, tmp_path):
    with safe_open(SHIPPED, "pt") as file:
        save_file(load_file(SHIPPED), tmp_path / "odd", file.metadata() | change)
    with pytest.raises(MSTError, match=f"odd.* {message}"):
        load_adapter(tmp_path / "odd")


def test_other_files_are_named(tmp_path):
    (tmp_path / "cut").write_bytes(SHIPPED.read_bytes()[:9000])
    for path, message in (
        (tmp_path / "cut", "cut short"),
        (tmp_path, "is a folder"),
        (STARTER / "band.safetensors", "not a cross-adapter"),
    ):
        with pytest.raises(MSTError, match=message):
            with_adapter(load_starter(), path)
