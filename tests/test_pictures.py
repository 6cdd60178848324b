"""Reading pictures as music."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageEnhance
from safetensors import safe_open
from support import DEMO_PICTURE, centroid_hz

from mst_core import (
    MSTError,
    PictureReading,
    Style,
    compare,
    read_picture,
    restyle,
)
from mst_core.cache import digest
from mst_core.features import reading, vision
from mst_core.features.clip import load_clip
from mst_core.features.picture import colour_and_light, open_picture
from mst_core.features.scenes import SCENES
from mst_core.types import PICTURE_ENCODERS

STORM = DEMO_PICTURE.with_stem("mst_demo_storm")
PHOTOS = Path("/usr/share/backgrounds/mate/nature")
needs_photos = pytest.mark.skipif(not PHOTOS.is_dir(), reason="needs Debian's mate-backgrounds")


@needs_photos
def test_a_storm_gives_darker_music_than_sunshine_on_the_same_tune(clip):
    storm, sunshine = (read_picture(PHOTOS / name) for name in ("Storm.jpg", "Dune.jpg"))
    assert storm.valence < 0.45 < 0.6 < sunshine.valence
    assert (storm.prompt.split(",")[0], sunshine.prompt.split(",")[0]) == ("dark", "bright")
    dark, bright = (restyle(clip, Style(picture=picture)) for picture in (storm, sunshine))
    low, high = (np.mean([n.pitch for n in x.arrangement.tracks[0].notes]) for x in (dark, bright))
    assert high > low + 6
    assert min(compare(clip, x.audio).scores["melody_kept"].value for x in (dark, bright)) > 0.7


@needs_photos
@pytest.mark.parametrize("encoder", PICTURE_ENCODERS)
def test_each_encoder_sees_the_flower(encoder):
    assert "flowers" in read_picture(PHOTOS / "YellowFlower.jpg", encoder).subject


def test_the_same_place_by_night_gets_gloomier_music():
    noon = open_picture(DEMO_PICTURE)
    day, night = (read_picture(one) for one in (noon, ImageEnhance.Brightness(noon).enhance(0.2)))
    assert night.valence < day.valence - 0.2
    assert day.prompt.startswith("bright")
    assert not set(night.prompt.split()) & {"bright", "bright,", "calypso"}


def test_a_blend_names_the_music_of_both_pictures():
    beach, storm = (read_picture(one) for one in (DEMO_PICTURE, STORM))
    both = read_picture([DEMO_PICTURE, STORM])
    assert set(both.subject.split(" and ")) == {beach.subject, storm.subject}
    assert both.valence == pytest.approx((beach.valence + storm.valence) / 2, abs=0.002)
    assert " meets " in both.prompt


def test_a_picture_is_encoded_once_and_then_needs_no_model(monkeypatch):
    first = read_picture(DEMO_PICTURE)
    monkeypatch.setattr(vision, "load_clip", None)
    monkeypatch.setattr(vision, "_vit", None)
    assert read_picture(DEMO_PICTURE) == first


def test_the_shipped_embeddings_are_those_of_the_scenes():
    with safe_open(reading.SHIPPED, "pt") as file:
        assert file.metadata()["texts"] == digest(reading.TEXTS)
    assert reading.scenes_by_vit(torch.eye(1000)).shape == (1000, len(SCENES))
    fresh = load_clip().embed_texts([reading.TEXTS[0], reading.TEXTS[-1]])
    torch.testing.assert_close(reading.text_embeddings()[[0, -1]], fresh, atol=1e-3, rtol=0)


def test_light_and_colour_raise_valence_and_contrast_raises_energy():
    flat = [
        colour_and_light(Image.new("RGB", (9, 9), name))
        for name in ("black", "dimgrey", "silver", "gold")
    ]
    assert [valence for valence, _ in flat] == sorted({valence for valence, _ in flat})
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (16, 8))).convert("RGB")
    assert colour_and_light(stripes)[1] > flat[1][1] + 0.4


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGBA", "png"), ("P", "gif"), ("CMYK", "jpg"), ("RGB", "webp")]
)
def test_a_picture_looks_the_same_in_any_format(mode, suffix, tmp_path):
    Image.open(DEMO_PICTURE).convert(mode).save(tmp_path / f"a.{suffix}")
    expected = colour_and_light(open_picture(DEMO_PICTURE))
    assert colour_and_light(open_picture(tmp_path / f"a.{suffix}")) == pytest.approx(
        expected, abs=0.04
    )


def test_an_adapter_sees_a_photo_alike_however_it_was_saved(tmp_path):
    def seen(picture, name, **options):
        picture.save(tmp_path / name, **options)
        return vision.ImageFeatures([open_picture(tmp_path / name)]).features("vit")

    photo, exif = Image.open(DEMO_PICTURE), Image.Exif()
    exif[0x0112] = 6
    clean, grey = seen(photo, "clean.png"), photo.convert("L")
    assert torch.equal(seen(photo.rotate(90, expand=True), "turned.png", exif=exif), clean)
    for mode, suffix in (("CMYK", "tif"), ("RGBA", "png"), ("P", "png")):
        saved = (
            photo.quantize(method=Image.Quantize.MEDIANCUT) if mode == "P" else photo.convert(mode)
        )
        assert torch.cosine_similarity(seen(saved, f"a.{suffix}"), clean) > 0.9
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    assert torch.equal(seen(deep, "deep.png"), seen(grey, "grey.png"))


PRESS = Path("/usr/share/color/icc/ghostscript/default_cmyk.icc")


@pytest.mark.skipif(not PRESS.exists(), reason="needs Debian's libgs-common for a press profile")
def test_a_print_shops_inks_are_read_through_their_profile(tmp_path):
    photo = Image.new("RGB", (8, 8), (90, 120, 150))
    inks = ImageCms.profileToProfile(
        photo, ImageCms.createProfile("sRGB"), str(PRESS), outputMode="CMYK"
    )
    inks.save(tmp_path / "print.jpg", icc_profile=PRESS.read_bytes())
    assert open_picture(tmp_path / "print.jpg").getpixel((0, 0)) == pytest.approx(
        (90, 120, 150), abs=5
    )
    assert inks.convert("RGB").getpixel((0, 0)) != pytest.approx((90, 120, 150), abs=10)


def test_sixteen_bit_grey_is_scaled_and_a_turned_photo_stands_upright(tmp_path):
    Image.fromarray(np.full((4, 8), 257 * 60, np.uint16)).save(tmp_path / "deep.png")
    assert open_picture(tmp_path / "deep.png").getpixel((0, 0)) == (60, 60, 60)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(tmp_path / "turned.jpg", exif=exif)
    assert open_picture(tmp_path / "turned.jpg").size == (4, 8)


def test_a_cut_off_picture_is_refused(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(DEMO_PICTURE.read_bytes()[:5000])
    with pytest.raises(MSTError, match=r"cut\.jpg is not a picture"):
        read_picture(tmp_path / "cut.jpg")


def test_image_weight_moves_from_the_words_to_the_picture(clip):
    picture = PictureReading(0.9, 0.9, "bright, joyful, energetic dance music")
    results = [restyle(clip, Style("dark cello", picture, weight)).audio for weight in (0, 0.5, 1)]
    assert torch.equal(results[0].waveform, restyle(clip, "dark cello").audio.waveform)
    assert torch.equal(results[2].waveform, restyle(clip, picture.prompt).audio.waveform)
    assert centroid_hz(results[0]) < centroid_hz(results[1])
    assert not torch.equal(results[1].waveform, results[2].waveform)
