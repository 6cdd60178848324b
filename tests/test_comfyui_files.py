"""The files that the nodes list, read and save, and AUDIO as other packs send it."""

import mimetypes
from collections import UserDict
from importlib import import_module
from pathlib import Path
from types import MappingProxyType

import pytest
import torch
from comfy_server import node, one_box
from support import DEMO_PICTURE, noise, shape, tones

from mst_core import Audio, read_audio, write_audio


@pytest.fixture
def paths(plugin):
    plugin("nodes")
    return import_module("folder_paths")


@pytest.fixture
def mistake(plugin):
    return plugin("mst_core.errors").MSTError


def options(kind, name):
    (found,) = [one for one in kind.define_schema().inputs if one.id == name]
    return found.options


def test_songs_are_listed_without_the_systems_mime_table(plugin, paths, monkeypatch, tmp_path):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: (None, None))
    monkeypatch.setattr(paths, "input_directory", str(tmp_path / "input"))
    (tmp_path / "input").mkdir()
    songs = ["a.flac", "b.OGG", "c.m4a", "d.mkv"]
    for name in [*songs, "notes.txt", ".hidden.wav", "../outside.wav"]:
        (tmp_path / "input" / name).touch()
    (tmp_path / "input" / "link.wav").symlink_to(tmp_path / "outside.wav")  # it would be refused
    assert options(plugin("nodes.load").LoadAudio, "audio") == songs


def test_models_are_found_through_links_and_extra_model_paths(
    plugin, paths, mistake, monkeypatch, tmp_path
):
    monkeypatch.setitem(paths.folder_names_and_paths, "mst", ([str(tmp_path / "own")], set()))
    for name in ("disk/maa3/useful_ckpts/music.ckpt", "extra/mst/mine/director.safetensors"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "maa3").symlink_to(tmp_path / "disk" / "maa3")
    (tmp_path / "paths.yaml").write_text("shared:\n  base_path: extra\n  mst: mst\n")
    import_module("utils.extra_config").load_extra_path_config(tmp_path / "paths.yaml")

    load, model_path = plugin("nodes.load"), plugin("nodes.folders").model_path
    assert options(load.LoadMakeAnAudio3, "weights") == ["maa3", "download"]
    assert options(load.LoadStarter, "weights") == ["shipped", "mine"]
    assert model_path("maa3").resolve() == tmp_path / "disk" / "maa3"
    assert model_path("mine") == tmp_path / "extra" / "mst" / "mine"
    for name in ("..", "maa3/..", "maa3/../../extra", str(tmp_path / "disk")):
        with pytest.raises(mistake, match="is outside ComfyUI's mst folder"):
            model_path(name)


def test_every_node_gives_comfyui_a_short_error(plugin, paths, mistake):
    song = Path(paths.get_input_directory()).resolve() / "album" / "song.flac"

    class Failing(plugin("nodes.load").LoadAudio):
        @classmethod
        def execute(cls):
            raise mistake(f"{song} is empty.")

    with pytest.raises(Exception, match=r"^album.song\.flac is empty\.$") as raised:
        plugin("nodes.errors").with_short_errors(Failing).execute()
    assert (raised.type.__module__, raised.type.__qualname__) == ("builtins", "MSTError")


WAVE = noise(2, 4000, 8000).waveform


@pytest.mark.parametrize(
    "waveform",
    [WAVE, WAVE[None].half(), WAVE[None].double(), WAVE[None].numpy(), (WAVE * 2**15).short()],
    ids=["no batch axis", "half", "double", "numpy", "16 bits"],
)
@pytest.mark.parametrize("mapping", [dict, MappingProxyType, UserDict])
def test_audio_from_other_packs_is_accepted(waveform, mapping, plugin):
    audio = mapping({"waveform": waveform, "sample_rate": 8000.0})
    (clip,) = plugin("nodes.audio").clips(audio)
    torch.testing.assert_close(clip.waveform, WAVE, atol=3e-4, rtol=0)
    mixed = plugin("nodes.vocals").KeepVocals.execute(audio, audio).result[0]
    assert mixed["waveform"].shape == (1, 2, 4000)


@pytest.mark.parametrize(
    ("audio", "says"),
    [
        (None, "No audio arrived"),
        ({"waveform": torch.zeros(1, 2, 0), "sample_rate": 8000}, "holds no sound"),
        ({"waveform": torch.zeros(0, 2, 9), "sample_rate": 8000}, "holds no sound"),
        ({"waveform": WAVE.T[None], "sample_rate": 8000}, r"shape is \[1, 4000, 2\]"),
        ({"waveform": WAVE}, "no waveform and sample rate"),
        ("song.flac", "no waveform and sample rate"),
    ],
)
def test_audio_that_cannot_be_used_gets_one_sentence(audio, says, plugin, mistake):
    with pytest.raises(mistake, match=says):
        plugin("nodes.audio").clips(audio)


def test_what_is_attached_to_audio_is_dropped_once_another_node_changes_it(plugin):
    wire = plugin("nodes.audio")
    audio = wire.to_audio([noise(6, 4000, 8000)])
    assert shape(*wire.clips(dict(audio))) == (8000, 6, 4000)
    assert shape(*wire.clips(audio | {"waveform": audio["waveform"][..., :99]})) == (8000, 2, 99)


def test_surround_is_stereo_in_comfyuis_saver_and_whole_in_ours(server):
    speakers = torch.cat([tones([60 + n], note_s=1).waveform for n in range(6)]) / 2
    write_audio(Audio(speakers, 22_050), server.folder / "input" / "surround.flac")
    graph = one_box("surround.flac", strength=0) | {
        "ours": node("MST_SaveAudio", audio=["edit", 0], filename_prefix="a/six", format="flac")
    }
    outputs = server.run(graph)
    stereo, whole = (read_audio(*server.saved(outputs[n])).waveform for n in ("save", "ours"))
    torch.testing.assert_close(whole, speakers, atol=1e-5, rtol=0)
    expected = speakers[:2] + 0.707 * (speakers[2] + speakers[4:])
    torch.testing.assert_close(stereo, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("prefix", "says"), [("../song", "is outside ComfyUI's output"), ("", "holds no name")]
)
def test_a_saver_stays_inside_the_output_folder(prefix, says, server):
    save = node("MST_SaveAudio", audio=["load", 0], filename_prefix=prefix, format="wav")
    assert says in server.error({"load": one_box()["load"], "save": save})


def test_the_option_image_is_a_socket_of_that_name(plugin, mistake):
    from PIL import Image

    style = plugin("nodes.style").CrossAdapterCondition
    image = plugin("nodes.sockets").to_image([Image.open(DEMO_PICTURE)])
    (change,) = style.execute("", 0.5, "", image=image).result
    assert change.target.picture.prompt.startswith("bright")
    with pytest.raises(mistake, match="Both image and picture are connected"):
        style.execute("", 0.5, "", picture=change.target.picture, image=image)
