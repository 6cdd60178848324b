"""mst dataset build, from files to a dataset."""

import csv
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image
from support import DEMO_PICTURE, ROOT, tones
from test_dataset_parts import needs_demucs, tiny_demucs
from test_language import KEY, said, serving

from mst_core import Audio, MSTError, read_audio, write_audio
from mst_core.audio import separate
from mst_core.data import build as building
from mst_core.data import report
from mst_core.data.build import build_dataset
from mst_core.data.dataset import read_dataset
from mst_core.data.journal import open_journal
from mst_core.data.settings import BuildSettings
from mst_core.features import describe
from mst_core.features.language import KEY_VARIABLE

RATE = 8_000
DRAW = report.draw_genres


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    """Drawing takes longer than the rest of a small build, so only one test draws."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "draw_genres", lambda _: report.Figure(figsize=(0.1, 0.1)))


def tune(seed, seconds=2):
    pitches = np.random.default_rng(seed).integers(52, 80, 4 * seconds)
    return tones(pitches, 0.25, RATE, harmonics=3, decay=6, fade_s=0.005)


def picture(seed):
    colours = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize((64, 48), Image.Resampling.BICUBIC)


def put(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Audio):
        write_audio(content, path)
    elif isinstance(content, Image.Image):
        content.save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def songs(seeds, folder="songs/jazz", seconds=2):
    for seed in seeds:
        put(f"{folder}/{seed}.flac", tune(seed, seconds))
        put(f"{folder}/{seed}.png", picture(seed))
        put(f"{folder}/{seed}.txt", f"Tune {seed}, on a piano.")


def media(name, audio, *, frames=(), art=None, rotation=0, **tags):
    """A video with a frame a second, or a song with cover art."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with av.open(name, "w") as out:
        out.metadata.update(tags)
        sound = out.add_stream("aac" if frames else "flac", RATE, layout="mono")
        video = out.add_stream("mpeg4" if frames else "png", 1, width=64, height=48)
        if art:
            video.codec_context.pix_fmt = "rgb24"
            video.disposition = av.stream.Disposition.attached_pic
        else:
            video.set_display_rotation(rotation)
        for image in frames or [art]:
            out.mux(video.encode(av.VideoFrame.from_image(image)))
        out.mux(video.encode())
        block = av.AudioFrame.from_ndarray(audio.waveform.numpy(), "fltp", "mono")
        block.sample_rate, block.pts = RATE, 0
        out.mux([*sound.encode(block), *sound.encode()])


def build(sources="songs", folder="set", **settings):
    return build_dataset(sources, folder, BuildSettings(**{"keep_vocals": True, **settings}))


def stored(folder):
    """Every file of a dataset that does not name the places of its inputs."""
    files = [*Path(folder).glob("[ai]*/*"), Path(folder, "dataset.json"), Path(folder, "kept.csv")]
    return {file.relative_to(folder): file.read_bytes() for file in files}


def reasons(result):
    return {Path(drop.name).name: drop.reason for drop in result.dropped}


def apart(path, image):
    """The mean difference in levels between a stored picture and the one expected."""
    return np.abs(np.asarray(Image.open(path), float) - np.asarray(image)).mean()


def by_keyword(prompt):
    """A server that reads "jazz" or "rock" in a caption, and otherwise wavers."""
    caption = re.findall(r'"(.*)"', prompt)[-1]
    if "Phrases" in prompt:
        return said(caption.replace(" over", "; over").replace("rock", "loud rock"))
    unsure = "ambient" if "OPTIONS" in prompt else "world"
    return said(next((genre for genre in ("jazz", "rock") if genre in caption), unsure))


def test_the_command_builds_reports_and_plots(mst, monkeypatch):
    monkeypatch.setattr(report, "draw_genres", DRAW)
    songs(range(4))
    songs([4], "songs/Heavy Metal")
    for name, content in {
        "copy.mp3": Audio(0.5 * tune(0).waveform[:, 90:], RATE),
        "torn.wav": b"RIFF and no more",
        "empty.wav": b"",
        "quiet.wav": Audio(torch.zeros(1, 2 * RATE), RATE),
        "blip.wav": tones([60]),
        "smudged.wav": tune(5),
        "lyrics.wav": tune(6),
    }.items():
        put(f"songs/jazz/{name}", content)
        put(f"songs/jazz/{name}.png", b"no picture" if name == "smudged.wav" else picture(9))
    put("songs/jazz/lyrics.txt", "la " * 600)
    put("songs/jazz/bare.wav", tune(7))
    put("songs/jazz/1.txt", "=1+1")
    status, out, _ = mst("dataset", "build", "songs", "-o", "songs/set", "--keep-vocals")
    assert (status, "5 clip(s) from 5 song(s)" in out, "1 duplicate" in out) == (0, True, True)
    triplets = {t.source: t for t in read_dataset("songs/set")}
    assert {t.split for t in triplets.values()} == {"train", "validation", "test"}
    metal = triplets["4.flac"]
    assert (metal.text, metal.genre) == ("{Tune 4 & all}, {on a piano & all}", "metal")
    assert (metal.caption_by, metal.genre_by, apart(metal.image, picture(4))) == ("user", "user", 0)
    assert torch.allclose(read_audio(metal.audio).waveform, tune(4).waveform, atol=1e-6)
    with open("songs/set/dropped.csv", encoding="utf-8-sig") as file:
        assert {Path(row["item"]).name: row["reason"] for row in csv.DictReader(file)} == {
            "copy.mp3": "duplicate", "torn.wav": "broken audio", "empty.wav": "broken audio",
            "quiet.wav": "silent", "blip.wav": "too short", "smudged.wav": "broken picture",
            "lyrics.wav": "long caption", "bare.wav": "no picture",
        }  # fmt: skip
    assert ',"\'=1+1",' in Path("songs/set/kept.csv").read_text("utf-8")
    assert Image.open("songs/set/genres.png").width == 800
    axes = DRAW([*triplets.values(), replace(metal, genre="$\\odd$")]).axes[0]
    bars = zip(axes.get_yticklabels(), axes.texts, strict=True)
    assert [(a.get_text(), b.get_text()) for a, b in bars][:4] == [
        ("jazz", "4"), ("$\\odd$", "1"), ("metal", "1"), ("ambient", "0"),
    ]  # fmt: skip
    assert build("songs", "songs/set").triplets == list(triplets.values())  # not its own input


CLEAN = 'audio,image,caption,genre,start\nm/0.flac,m/0.png,"Café, piano",jazz,0.5\nm/1.flac,m/1.png,Loud,rock,\n'
SAVED = {
    "european": (
        "sep=;\nAudio;Image;Caption;Genre;Start\n"
        "m/0.flac;m/0.png;Café, piano;Jazz;0,5\nm/1.flac;m/1.png;Loud;ROCK;\n"
    ).encode("cp1252"),
    "unicode text": (
        "FILE\tPicture\tText\tgenre\tstart time\r\n"
        "M\\1.FLAC\t1\tLoud\trock\t0\r\n0\tC:\\me\\m\\0.png\tCafé, piano\tjazz\t0:00.5\r\n"
    ).encode("utf-16"),
    "titled": (
        "Music,,,,\n,,,,\n" + CLEAN.replace("0.5\n", "0.5\n\n,,,,\n") + "# the end\n"
    ).encode("utf-8-sig"),
    "json lines": (
        '{"location": "/data/m/0.flac", "img_path": "m/0.png", "captions": "Café, piano", '
        '"genre": "jazz", "start": 0.5}\n\n'
        '{"location": "m/1.flac", "img_path": "m/1.png", "captions": "Loud", "genre": "rock"}\n'
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_gives_the_same_dataset_however_it_was_saved(how):
    songs(range(2), "m")
    clean = build(put("clean.csv", CLEAN), "clean").triplets
    assert {(t.caption, t.genre, read_audio(t.audio).duration_s) for t in clean} == {
        ("Café, piano", "jazz", 1.5),
        ("Loud", "rock", 2),
    }
    build(put("saved.json" if "json" in how else "saved.csv", SAVED[how]))
    assert stored("set") == stored("clean")


def test_a_bad_row_is_named_and_the_rest_are_built():
    songs([0], "a")
    songs([0], "b")
    rows = ["a/0.flac,a/0.png,,", "c/0.flac,,,", "0.flac,,,", ",a/0.png,,", "a/0.flac,9.png,,"]
    rows += ["a/0.flac,,soon,", "a/0.flac,,2,1", 'a/0.flac,,"1,000",', "a/0.flac,a/0.png,30,40"]
    table = "audio,image,start,end,caption,genre\n" + "".join(f"{r},Hi,Synthwave\n" for r in rows)
    result = build(put("t.csv", table))
    assert [t.genre for t in result.triplets] == ["synthwave"]
    assert [reasons(result)[f"t.csv line {line}"] for line in range(3, 11)] == [
        *["missing file"] * 2, "bad row", "missing file", *["bad row"] * 3, "wrong length",
    ]  # fmt: skip
    with pytest.raises(MSTError, match=r"'start_in_ms'.*seconds"):
        build(put("t.csv", "audio,start in ms\na/0.flac,500\n"))


def test_photos_as_phones_and_print_shops_save_them_read_alike_and_share_a_side():
    clean = Image.open(DEMO_PICTURE).resize((96, 64))
    grey, exif = clean.convert("L"), Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Camera maker"
    saved = {
        "clean.png": clean,
        "cmyk.tif": clean.convert("CMYK"),
        "alpha.png": clean.convert("RGBA"),
        "palette.gif": clean.quantize(),
        "grey.png": grey,
        "grey16.png": Image.fromarray(np.asarray(grey).astype(np.uint16) * 257),
        "turned.jpg": clean,
    }
    for seed, (name, image) in enumerate(saved.items()):
        put(f"songs/pop/{name}", image)
        put(Path("songs/pop", name).with_suffix(".wav"), tune(seed))
    clean.rotate(90, expand=True).save("songs/pop/turned.jpg", exif=exif, quality=95, subsampling=0)
    put("songs/pop/caption.txt", "Bright")
    result = build()
    assert len(result.triplets) == len(saved)
    for triplet in result.triplets:
        assert apart(triplet.image, grey.convert("RGB") if "grey" in triplet.source else clean) < 3
        assert b"Camera maker" not in triplet.image.read_bytes()
        assert triplet.split == "train"
    assert "no validation or test clips" in str(result)


def test_whole_songs_are_cut_and_what_shares_sound_or_a_picture_shares_a_side():
    songs(range(2))
    long = tune(10, 16).waveform
    long[:, : 4 * RATE] = 0
    for seed, (name, wave) in enumerate({"long": long, "part": long[:, 50_000:90_000]}.items(), 10):
        put(f"songs/jazz/{name}.ogg", Audio(wave, RATE))
        put(f"songs/jazz/{name}.png", picture(seed))
    put("songs/jazz/next.wav", tune(12))
    put("songs/jazz/next.jpg", picture(11).resize((128, 96)))
    put("songs/jazz/caption.txt", "Bright")
    triplets = build(clip_seconds=2, clips_per_song=3).triplets
    # Three groups for three sides: were the last three songs not one group, they could part.
    linked = {t.split for t in triplets if not t.source.endswith("flac")}
    assert len(linked) == 1
    assert linked.isdisjoint(t.split for t in triplets if t.source.endswith("flac"))
    starts = sorted(int(t.id.split("-")[1]) / RATE for t in triplets if t.source == "long.ogg")
    assert starts == [6, 10, 14]
    assert {read_audio(t.audio).duration_s for t in triplets} == {2}


def test_a_song_without_words_is_described_and_its_own_art_and_tag_are_used(monkeypatch):
    heard = describe.Description(style="jazz", prompt="calm jazz music with piano, in C major")
    monkeypatch.setattr(describe, "describe_audio", lambda _: heard)
    media("songs/tagged.flac", tune(0), art=picture(0), genre="Hip-Hop/Rap")
    media("songs/turned.mp4", tune(1, 3), frames=[picture(n) for n in (5, 1, 6)], rotation=90)
    media("songs/black.mp4", tune(2), frames=[Image.new("RGB", (64, 48))] * 2)
    put("songs/cover.png", picture(2))
    found = {t.source: t for t in build().triplets}
    tagged, turned, black = found["tagged.flac"], found["turned.mp4"], found["black.mp4"]
    assert (apart(tagged.image, picture(0)), apart(black.image, picture(2))) == (0, 0)
    assert apart(turned.image, picture(1).rotate(90, expand=True)) < 8
    assert (tagged.genre, tagged.genre_by) == ("hip hop", "tag")
    assert tagged.text == "{calm hip hop music & all}, {piano & all}, {in C major & all}"
    assert (turned.genre, turned.genre_by[:6], turned.caption_by[:6]) == (
        "jazz",
        "model:",
        "model:",
    )


def test_musiccaps_and_melbench_are_read_and_classed_by_a_server(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    caps = put(
        "musiccaps-public.csv",
        "ytid,start_s,end_s,audioset_positive_labels,aspect_list,caption,author_id,is_balanced_subset,is_audioset_eval\n"
        + "".join(
            f"{video},4,6,\"/m/04rlf,/m/0\",\"['a', 'b']\",{caption},4,False,True\n"
            for video, caption in {
                "-aaaaaaaaaa": "A jazz trio over rain.",
                "_bbbbbbbbbb": "A rock band.",
                "ccccccccccc": "Some noise.",
                "CCCCCCCCCCC": "Gone jazz.",
            }.items()
        ),
    )
    whole = tune(0, 8)
    media("clips/Trio [-aaaaaaaaaa].mp4", whole, frames=[picture(n) for n in range(8)])
    for seed, name in enumerate(
        ("[_bbbbbbbbbb]-[4-6]", "ccccccccccc", "ddddddddddd", "eeeeeeeeeee"), 1
    ):
        put(f"clips/{name}.wav", tune(seed))
        put(f"clips/{name}.png", picture(10 + seed))
    for seed, genre, video in (
        (20, "hip_hop", "d" * 11),
        (21, "easy_listening", f"https://youtu.be/{'e' * 11}"),
    ):
        put(f"mel/part1/{genre}/images/1.png", picture(seed))
        rows = f"image_path,youtube_video_id,Annotation\n1.png,{video},Soft jazz {seed}\n"
        put(f"mel/part1/modified_{genre}_csv_file.csv", rows)
    with serving(by_keyword) as (url, requests):
        settings = {"clips": Path("clips"), "llm": "big", "llm_server": url}
        result = build([caps, "mel"], **settings)
        asked = len(requests)
        assert build([caps, "mel"], **settings).triplets == result.triplets
        assert len(requests) == asked
        again = build("mel", "paper", reclassify=True, rewrite="rules", **settings)
    assert {t.genre for t in again.triplets} == {"jazz"}
    found = {t.text: t for t in result.triplets}
    assert {text: (t.genre, t.genre_by, t.caption_by) for text, t in found.items()} == {
        "{jazz trio & all}, {over rain & all}": ("jazz", "model: big", "MusicCaps"),
        "{rock band & all}": ("rock", "model: big", "MusicCaps"),
        "{Soft jazz 20 & all}": ("hip hop", "MeLBench", "MeLBench"),
        "{Soft jazz 21 & all}": ("jazz", "model: big", "MeLBench"),
    }
    assert "1 rewrite(s) by the model changed" in str(result)
    assert list(reasons(result).values()) == ["unclear genre", "missing file"]
    trio = found["{jazz trio & all}, {over rain & all}"]
    cut = torch.cat([read_audio(trio.audio).waveform, whole.waveform[:, 4 * RATE : 6 * RATE]])
    assert torch.corrcoef(cut)[0, 1] > 0.95
    assert apart(trio.image, picture(5)) < 8
    assert apart(found["{Soft jazz 21 & all}"].image, picture(21)) == 0
    assert not any(KEY.encode() in f.read_bytes() for f in Path("set").rglob("*") if f.is_file())


def test_a_real_local_model_classes_captions():
    songs(range(2), "songs")
    put("songs/0.txt", "This is jazz music, played by a jazz trio.")
    put("songs/1.txt", "This is rock music, played by a rock band.")
    triplets = build(llm="google/flan-t5-small", device="cpu").triplets
    assert {t.source: t.genre for t in triplets} == {"0.flac": "jazz", "1.flac": "rock"}
    assert {t.genre_by for t in triplets} == {"model: google/flan-t5-small"}


def test_adding_songs_moves_none_unless_they_join_two_sides():
    songs(range(3))
    before = {t.source: t for t in build().triplets}
    songs(range(3, 12))
    assert set(before.values()) < set(build().triplets)
    trained, tested = (next(t for t in before.values() if t.split == s) for s in ("train", "test"))
    medley = torch.cat([read_audio(trained.audio).waveform, tune(50).waveform], dim=1)
    put("songs/jazz/medley.wav", Audio(medley, RATE))
    put("songs/jazz/medley.txt", "A medley")
    shutil.copy(tested.image, "songs/jazz/medley.png")
    Path("songs/jazz/11.flac").unlink()
    put("set/audio/mine.flac", tune(0))
    result = build()
    sides = {t.source: t.split for t in result.triplets}
    assert {sides[name] for name in (trained.source, tested.source, "medley.wav")} == {"train"}
    assert "1 clip(s) changed sides" in str(result)
    assert set(Path("set/audio").iterdir()) == {
        Path("set/audio/mine.flac"),
        *(t.audio for t in result.triplets),
    }


KILLED_WHILE_WRITING_THE_FOURTH_CLIP = """
import os
from mst_core.data import build

def write(audio, path, write=build.write_audio):
    if len(list(path.parent.glob("*"))) == 3:
        with build.atomic(path) as scratch:
            scratch.write_bytes(b"half")
            os._exit(9)
    write(audio, path)

build.write_audio = write
build.build_dataset("songs", "set", build.BuildSettings(keep_vocals=True))
"""


def test_a_killed_build_resumes_to_the_same_dataset(monkeypatch):
    songs(range(5))
    build(folder="whole")
    command = [sys.executable, "-c", KILLED_WHILE_WRITING_THE_FOURTH_CLIP]
    assert subprocess.run(command, env={**os.environ, "PYTHONPATH": str(ROOT)}).returncode == 9
    written = []
    monkeypatch.setattr(building, "write_audio", lambda *clip: written.append(write_audio(*clip)))
    assert not Path("set/dataset.json").exists()
    monkeypatch.setattr(building, "survey", None)  # every song has been looked over
    build()
    assert (len(written), stored("set")) == (2, stored("whole"))
    with (
        open_journal(Path("set/.mst-build/journal.sqlite")),
        pytest.raises(MSTError, match="Another build"),
    ):
        build()


@needs_demucs
def test_vocals_are_removed_unless_kept(monkeypatch):
    songs([0])
    weights = tiny_demucs(Path("tiny.safetensors").absolute())
    (kept,) = build().triplets
    stems = separate.separate_vocals(read_audio(kept.audio), separate.load_separator(weights))
    (removed,) = build(keep_vocals=False, demucs=weights).triplets
    assert torch.allclose(read_audio(removed.audio).waveform, stems.backing.waveform, atol=1e-5)
    assert not torch.allclose(stems.backing.waveform, tune(0).waveform, atol=1e-3)
    songs([1])
    voice_alone = separate.Stems(tune(1), Audio(1e-3 * tune(1).waveform, RATE))
    monkeypatch.setattr(building, "separate_vocals", lambda *_, **__: voice_alone)
    assert reasons(build(keep_vocals=False, demucs=weights)) == {"1.flac": "only vocals"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("songs -o set", "needs Demucs; run pip install.*--keep-vocals"),
        ("songs -o songs", "holds the input songs"),
        ("songs -o songs/jazz", "not empty"),
        ("songs -o papers", "not empty"),
        ("songs -o papers/a.txt", "not a writable folder"),
        ("papers -o set", "no audio or video files"),
        ("nowhere -o set", "nowhere does not exist"),
        ("songs/jazz/0.flac -o set", "name its folder"),
        ("songs.xlsx -o set", "save it as CSV"),
        ("papers/a.txt -o set", "header row that names audio"),
        ("songs -o set --pictures nowhere", "nowhere is not a folder"),
        ("songs -o set --clip-seconds 0", "clip_seconds must be between"),
        ("songs -o set --llm big --llm-server big", "must be an address"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(arguments, message, mst, monkeypatch):
    monkeypatch.setattr(separate, "find_spec", lambda _: None)
    songs([0])
    put("papers/a.txt", "mine")
    before = sorted(Path().rglob("*"))
    status, _, error = mst("dataset", "build", *arguments.split())
    assert (status, len(error.splitlines()), sorted(Path().rglob("*"))) == (1, 1, before)
    assert re.search(message, error)


def test_a_dataset_survives_a_build_that_finds_nothing_or_reads_from_it():
    songs([0])
    (triplet,), before = build().triplets, stored("set")
    with pytest.raises(MSTError, match="holds the input"):
        build(put("t.csv", f"audio\n{triplet.audio}\n"))
    Path("songs/jazz/0.png").unlink()
    with pytest.raises(MSTError, match=r"No item could be used.*no picture.*0\.flac"):
        build()
    assert stored("set") == before
