"""A musician's jobs, from Python and the command line, on the starter and Make-An-Audio 3."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from support import DEMO_PICTURE, centroid_hz, lufs, offset_ms, shape, tones
from tiny_maa3 import write_tiny_maa3

import mst_core
from mst_core import Audio, EditSettings, Storyboard, Style, compare, read_audio, restyle
from mst_core.audio.write import FORMATS
from mst_core.backbones.starter.backbone import Starter
from mst_core.features.clap import embed_audio, embed_texts
from mst_core.metrics.takes import Take, ranked

BAR_S = 8 * 14 / 50  # of the demo clip


def part(audio, start_s, end_s):
    rate = audio.sample_rate
    return Audio(audio.waveform[:, round(start_s * rate) : round(end_s * rate)], rate)


def kept(source, result):
    return compare(source, result).scores["melody_kept"].value


def jolt(audio, time_s):
    """The sharpest bend in the wave within 2 ms of a time. A click is one."""
    return float(part(audio, time_s - 0.002, time_s + 0.002).waveform.diff(n=2).abs().max())


def test_a_region_changes_alone_and_keeps_its_tune_and_level(demo):
    result = restyle(demo, "church organ", EditSettings(start=4, end=8, fade=0.25)).audio
    for span in ((0, 3.75), (8.25, 12)):
        assert torch.equal(part(result, *span).waveform, part(demo, *span).waveform)
    inside = compare(part(demo, 4, 8), part(result, 4, 8))
    assert inside.scores["melody_kept"].value > 0.7
    assert not inside.near_copy
    assert "Only 3.8 to 8.2 s differs from the source." in str(compare(demo, result))
    assert lufs(part(result, 4, 8)) == pytest.approx(lufs(part(demo, 4, 8)), abs=1)
    for span in ((3.7, 4.1), (7.9, 8.3)):
        assert lufs(part(result, *span)) == pytest.approx(lufs(part(demo, *span)), abs=2.5)


def test_a_morph_moves_steadily_on_one_beat_and_tune(demo):
    loop = part(demo, 0, 2 * BAR_S)
    song, styles = (
        Audio(loop.waveform.repeat(1, 5), loop.sample_rate),
        ["a music box", "heavy metal"],
    )
    result = restyle(song, Storyboard([Style(text) for text in styles])).audio
    fifths = [Audio(wave, loop.sample_rate) for wave in result.waveform.chunk(5, dim=1)]
    towards = embed_texts(styles).diff(dim=0)[0]
    progress = [float(towards @ embed_audio(fifth)) for fifth in fifths]
    assert progress[0] < progress[2] < progress[4], progress
    assert progress[0] < 0 < progress[4], progress
    assert np.diff(progress).min() > -0.05, progress
    assert all(kept(loop, fifth) > 0.65 and abs(offset_ms(loop, fifth)) < 10 for fifth in fifths)


def test_each_shot_of_a_storyboard_is_heard_in_its_own_style(mst, demo):
    styles = ["church organ", "heavy metal", "a music box"]
    mst_core.write_audio(demo, "song.flac")
    Path("shots.csv").write_text(
        "My film\n\nTime;Style\n0:08;a music box\n0;church organ\n4,0;heavy metal\n"
    )
    status, out, _ = mst("restyle", "song.flac", "-o", "out.flac", "--storyboard", "shots.csv")
    assert (status, "heavy metal at 4 s, then a music box at 8 s" in out) == (0, True)
    shots = [part(read_audio("out.flac"), start + 0.3, start + 3.5) for start in (0, 4, 8)]
    likeness = torch.stack([embed_texts(styles) @ embed_audio(shot) for shot in shots])
    assert likeness.argmax(dim=0).tolist() == [0, 1, 2]


@pytest.mark.parametrize("style", ["lush violins in a cathedral", "techno"])
def test_a_loops_wrap_is_as_smooth_as_its_other_bar_lines(style, demo):
    loop = part(demo, 0, 4 * BAR_S)

    def twice(is_loop):
        result = restyle(loop, style, EditSettings(loop=is_loop)).audio
        assert shape(result) == shape(loop)
        return Audio(result.waveform.repeat(1, 2), result.sample_rate)

    def dip(audio, time_s):
        around = part(audio, time_s - 0.006, time_s + 0.002).waveform.std()
        return float(around / part(audio, time_s - 0.2, time_s).waveform.std())

    looped, lines = twice(True), [bar * BAR_S for bar in (1, 2, 3)]
    assert jolt(looped, 4 * BAR_S) < 1.2 * max(
        jolt(looped, eighth * BAR_S / 8) for eighth in range(1, 32)
    )
    assert dip(looped, 4 * BAR_S) > 0.7 * min(dip(looped, line) for line in lines)
    assert dip(twice(False), 4 * BAR_S) < dip(looped, 4 * BAR_S)


def test_the_singer_stays_as_recorded_over_a_new_band_and_both_stems_come_out(mst, clip):
    sung = tones([72, 76, 79, 76], note_s=1.15, rate=44_100, harmonics=3, fade_s=0.05).waveform
    voice, band = (
        Audio(0.5 * sung[:, :-1].expand(2, -1), 44_100),
        Audio(0.5 * clip.waveform, 44_100),
    )
    mst_core.write_audio(voice, "voice.flac")
    mst_core.write_audio(Audio(voice.waveform + band.waveform, 44_100), "song.flac")
    job = ("restyle", "song.flac", "-o", "out.flac", "--style", "rock", "--vocals", "voice.flac")
    assert mst(*job, "--start", 2)[0] == 0
    mix, vocals, backing = (read_audio(f"out{name}.flac") for name in ("", ".vocals", ".backing"))
    assert torch.equal(vocals.waveform, read_audio("voice.flac").waveform)
    torch.testing.assert_close(mix.waveform, vocals.waveform + backing.waveform, atol=1e-6, rtol=0)
    assert torch.equal(part(mix, 0, 1.5).waveform, part(read_audio("song.flac"), 0, 1.5).waveform)
    # The new band follows the old one, and has not learnt the singer's notes.
    new = part(backing, 2, 4.6)
    assert kept(part(band, 2, 4.6), new) > max(0.35, kept(part(voice, 2, 4.6), new) + 0.2)
    assert abs(offset_ms(part(band, 2, 4.6), new)) < 10


def test_takes_come_ranked_with_a_report_and_each_can_be_rerun_alone(mst, clip_file):
    job = ("restyle", clip_file, "--style", "jazz")
    status, out, _ = mst(*job, "-o", "out.flac", "--takes", 3, "--seed", 5, "--report", "out.html")
    names = ["out.flac", "out.take2.flac", "out.take3.flac"]
    seeds = [mst_core.read_record(name)["seed"] for name in names]
    assert (status, sorted(seeds)) == (0, [5, 6, 7])
    source = read_audio(clip_file)
    merits = [Take(None, compare(source, read_audio(name), "jazz")).merit for name in names]
    assert merits == sorted(merits, reverse=True)
    assert f"out.take2.flac: seed {seeds[1]}: tune kept" in out
    assert Path("out.html").stat().st_size > 50_000
    assert mst(*job, "-o", "alone.flac", "--seed", seeds[1])[0] == 0
    assert torch.equal(read_audio("alone.flac").waveform, read_audio(names[1]).waveform)


@pytest.mark.parametrize("job", [("--takes", 2), ("--report", "out.html")])
def test_a_listener_that_cannot_be_had_stops_the_job_before_the_edit(
    job, mst, clip_file, monkeypatch
):
    def offline(_):
        raise mst_core.MSTError("CLAP could not be downloaded.")

    monkeypatch.setattr("mst_core.features.clap.embed_texts", offline)
    monkeypatch.setattr(Starter, "encode", lambda *_: pytest.fail("slow work began"))
    assert "CLAP" in mst("restyle", clip_file, "-o", "out.flac", "--style", "jazz", *job)[2]


def test_neither_a_copy_nor_another_tune_ranks_first(clip):
    good = restyle(clip, "metal").audio
    takes = [
        Take(audio, compare(clip, audio, "metal"), seed)
        for seed, audio in enumerate([clip, Audio(good.waveform.flip(-1), 44_100), good])
    ]
    assert [take.seed for take in ranked(takes)] == [2, 1, 0]


def test_style_comes_from_another_recording(mst, clip_file, demo):
    for name, style in (("loud", "church organ"), ("soft", "a music box")):
        mst_core.write_audio(restyle(part(demo, 5, 11), style).audio, f"{name}.flac")
        assert (
            mst("restyle", clip_file, "-o", f"like_{name}.flac", "--style-audio", f"{name}.flac")[0]
            == 0
        )
    references, results = (
        torch.stack([embed_audio(read_audio(f"{prefix}{name}.flac")) for name in ("loud", "soft")])
        for prefix in ("", "like_")
    )
    assert (results @ references.T).argmax(dim=1).tolist() == [0, 1]


def test_a_bare_hummed_line_becomes_an_arrangement():
    hum = tones([57, 60, 64, 62, 60, 59, 57, 64], harmonics=3, fade_s=0.04)
    result = restyle(hum, "rock band").audio
    assert kept(hum, result) > 0.5
    assert centroid_hz(result) > 2 * centroid_hz(hum)


def test_every_job_runs_on_make_an_audio_3(mst, demo, tmp_path):
    """In several of its windows. Random weights show only that each option reaches the model."""
    song = Audio(demo.waveform[:1, ::4].clone(), 11_025)
    mst_core.write_audio(song, "song.flac")
    Path("shots.csv").write_text(f"time,image,style\n0,,jazz\n5,{DEMO_PICTURE},\n")
    model = ("--backbone", "maa3", "--weights", write_tiny_maa3(tmp_path / "maa3"))
    results = []
    for job in ("", "--morph-to rock", "--storyboard shots.csv", "--loop", "--start 3 --end 5"):
        typed = f"restyle song.flac -o out.flac --style jazz --melody 0 --steps 3 {job}"
        assert mst(*typed.split(), *model)[0] == 0
        results.append(read_audio("out.flac"))
    assert {shape(result) for result in results} == {shape(song)}
    assert len({float(result.waveform.sum()) for result in results}) == 5
    assert torch.equal(
        part(results[-1], 5.5, 12).waveform, part(read_audio("song.flac"), 5.5, 12).waveform
    )


@pytest.mark.parametrize("suffix", FORMATS)
def test_saved_audio_records_its_settings_and_no_folder(suffix, mst, tmp_path):
    mst_core.write_audio(tones([60], rate=48_000), tmp_path / "private" / "söng.wav")
    style = 'a "smoky" café <b>' + " jazz" * 200
    job = (
        "-o",
        f"out{suffix}",
        "--style",
        style,
        "--source",
        style,
        "--strength",
        0,
        "--seed",
        7,
        "--loop",
    )
    assert mst("restyle", tmp_path / "private" / "söng.wav", *job)[0] == 0
    record = mst_core.read_record(f"out{suffix}")
    wanted = {
        "version": 1,
        "audio": "söng.wav",
        "seed": 7,
        "strength": 0,
        "loop": True,
        "style": style[:300],
    }
    assert wanted.items() <= record.items()
    assert "private" not in json.dumps(record)
    assert read_audio(f"out{suffix}").waveform.shape[1] == 24_000


def test_a_killed_batch_resumes_and_redoes_only_what_changed(mst, clip_file, tmp_path):
    rows = [f"song.flac,out/{n}.flac,{style}" for n, style in enumerate(["harp", "rock", "jazz"])]
    Path("jobs.csv").write_text("\n".join(["audio,output,style", *rows]))
    command = [sys.executable, "-u", "-m", "mst_core", "batch", "jobs.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGKILL)
    first = Path("out/0.flac").stat().st_mtime_ns
    assert not Path("out/2.flac").exists()
    writing = mst_core.files.atomic(Path("out/2.flac"))  # as if it had been killed in a write
    writing.__enter__().write_text("half")

    status, out, _ = mst("batch", "jobs.csv")
    assert (status, "0.flac: already made" in out) == (0, True)
    assert sorted(os.listdir("out")) == ["0.flac", "1.flac", "2.flac"]
    assert Path("out/0.flac").stat().st_mtime_ns == first

    Path("jobs.csv").write_text(Path("jobs.csv").read_text().replace("rock", "pop"))
    assert mst("batch", "jobs.csv")[1].count("already made") == 2
    clip_file.write_bytes(clip_file.read_bytes())
    Path("jobs.csv").write_text("\n".join(["audio,output,style", rows[0]]))
    assert "already made" not in mst("batch", "jobs.csv")[1]


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_over_an_hour_is_refused_without_decoding_it(suffix, mst, monkeypatch):
    with soundfile.SoundFile(f"long{suffix}", "w", 4000, 1, "PCM_16") as file:
        file.write(np.zeros(4000 * 3700, np.int16))
    monkeypatch.setattr("mst_core.audio.read._decode", lambda *_: pytest.fail("it was decoded"))
    status, _, error = mst("restyle", f"long{suffix}", "-o", "out.flac", "--style", "jazz")
    assert (status, "longer than the limit of 60 minutes" in error) == (1, True)
