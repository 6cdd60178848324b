"""F0-PCC, CCS, the CLAP score and IMSM; sets, their baselines and their cache; the command."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import librosa
import numpy as np
import pytest
import torch
from comfy_server import node
from hypothesis import given, strategies
from PIL import Image
from random_listeners import save_clip
from support import C_MAJOR_SCALE, SHARED, needs_shared, noise, quick, seeded, tones

from mst_core import Audio, MSTError, compare, read_audio, write_audio
from mst_core.audio.conform import mono
from mst_core.cache import cached
from mst_core.data.pairing import pair_by_name
from mst_core.features.chroma import chromagram
from mst_core.features.clap import CLAP_MODEL, logit_scale
from mst_core.metrics import clips, pitch, preservation
from mst_core.metrics.captions import CAPTIONS, CAPTIONS_VERSION
from mst_core.metrics.clap_scores import mean_of_others
from mst_core.metrics.imsm import imsm_scores
from mst_core.metrics.sets import MetricModels, Pair, score_set

SCALE = tones(C_MAJOR_SCALE)


def tune(seed, harmonics=1):
    pitches = torch.randint(55, 80, (8,), generator=seeded(seed)).tolist()
    return tones(pitches, note_s=0.2, harmonics=harmonics, decay=3, fade_s=0.005)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("pitches", "harmonics", "expected"),
    [
        (C_MAJOR_SCALE, 5, 1),
        ([note + 6 for note in C_MAJOR_SCALE], 1, 1),
        ([132 - note for note in C_MAJOR_SCALE], 1, -1),
    ],
)
def test_f0_pcc_of_a_scale(pitches, harmonics, expected):
    scores = compare(SCALE, tones(pitches, harmonics=harmonics)).scores
    assert scores["f0_pcc"].value == pytest.approx(expected, abs=0.005)
    assert scores["voiced_share"].value > 0.95


@pytest.mark.parametrize(
    ("other", "reason"),
    [(Audio(0 * SCALE.waveform, 22_050), "hardly ever pitched"), (tones([69], 4), "single pitch")],
)
def test_f0_pcc_is_undefined_without_a_contour(other, reason):
    score = compare(SCALE, other).scores["f0_pcc"]
    assert score.value is None
    assert reason in score.note


def test_only_frames_voiced_in_both_count_and_none_is_moved():
    track = 100 * 2 ** torch.rand(100, generator=seeded())
    source, result = track.clone(), 2 * track
    source[:20] = result[50:80] = torch.nan
    correlation, share = preservation.f0_correlation(source, result)
    assert (correlation.value, share.value) == pytest.approx((1, 0.5))


def test_the_pitch_track_is_librosas_even_in_chunks(clip, monkeypatch):
    hiss = noise(1, 10_000, 22_050).waveform[0]
    wave = torch.cat([mono(clip, 22_050)[:50_000], 0 * hiss, hiss, tune(0).waveform[0]])
    expected = librosa.pyin(wave.numpy(), fmin=65.4, fmax=2093)[0]
    assert 0.3 < np.isfinite(expected).mean() < 0.9
    for frames in (4096, 50):
        monkeypatch.setattr(pitch, "_CHUNK_FRAMES", frames)
        found = pitch.track_pitch(wave).numpy()
        assert np.isclose(found, expected, rtol=1e-5, equal_nan=True).mean() > 0.99


@pytest.mark.parametrize("tuning", [0, -0.5, 0.31])
def test_the_chromagram_is_librosas(clip, tuning):
    wave = mono(clip, 22_050)
    padded = np.pad(wave.numpy(), 64 * 512)
    expected = librosa.feature.chroma_cqt(y=padded, tuning=3 * tuning, norm=None)[:, 64:-64]
    np.testing.assert_allclose(chromagram(wave, tuning), expected, atol=1e-4 * expected.max())


def test_one_pair_stands_beside_its_source_shifted_in_time():
    scores = compare(tune(1), tune(1, harmonics=4)).scores
    for name in preservation.BASELINED:
        assert scores[name].value > scores[name].shuffled + 0.4, name
        assert "shifted in time" in scores[name].note
    drone = compare(tones([60], 2), tones([60], 2, harmonics=2)).scores["melody_kept"]
    assert drone.shuffled == pytest.approx(drone.value, abs=0.03)  # a key is not a tune


@needs_shared
def test_the_clap_score_of_a_set_stands_beside_the_swapped_prompts():
    prompts = {
        "hungarian_dance": "a string orchestra playing classical music",
        "vibe_ace": "a jazz band with vibraphone, bass and drums",
    }
    pairs = []
    for name, prompt in prompts.items():
        audio = read_audio(SHARED / "music" / f"{name}.ogg")
        rate = audio.sample_rate
        excerpt = Audio(audio.waveform[:, 10 * rate : 20 * rate], rate)
        pairs.append(Pair(excerpt, excerpt, prompt))
    found = score_set(pairs)
    score = found.scores["clap_score"]
    assert [row["clap_score"] for row in found.per_pair] == pytest.approx([0.51, 0.54], abs=0.05)
    assert score.shuffled == pytest.approx(0.285, abs=0.05)
    assert (score.model, score.size, found.scores["style_gained"].value) == (CLAP_MODEL, 2, 0)
    alone = compare(*pairs[0][:3]).scores["clap_score"]
    assert alone.value == pytest.approx(found.per_pair[0]["clap_score"], abs=1e-5)
    assert alone.shuffled < alone.value - 0.2
    assert "caption bank" in alone.note


def imsm(pictures, music, groups):
    scores = imsm_scores(torch.tensor(pictures), torch.tensor(music), groups)
    return [
        preservation.mean_defined(getattr(s, part) for s in scores)
        for part in ("value", "shuffled")
    ]


def test_imsm_has_no_second_softmax():
    pictures, music = [[0.8, 0.2], [0.3, 0.7]], [[0.9, 0.1], [0.4, 0.6]]
    assert imsm(pictures, music, "ab") == pytest.approx([0.64, 0.39])
    assert imsm([[0.25] * 4] * 3, [[0.25] * 4] * 3, "abc") == pytest.approx([0.25, 0.25])
    assert imsm(pictures, music, "aa") == [pytest.approx(0.64), None]


@quick
@given(strategies.lists(strategies.integers(0, 3), min_size=2).filter(lambda g: len(set(g)) > 1))
def test_a_baseline_leaves_out_pairs_that_share_a_picture(groups):
    rows, group = torch.randn(len(groups), 3, generator=seeded()), torch.tensor(groups)
    expected = torch.stack([rows[group != own].mean(dim=0) for own in groups])
    torch.testing.assert_close(mean_of_others(rows, groups), expected)


def test_the_caption_bank_changes_only_with_its_version():
    digest = hashlib.sha256("\n".join(CAPTIONS).encode()).hexdigest()[:8]
    assert (CAPTIONS_VERSION, len(set(CAPTIONS)), digest) == (1, 40, "f9e0beba")


def test_imsm_runs_on_real_clap_and_a_random_clip(tmp_path):
    Image.new("RGB", (90, 60), "navy").save(tmp_path / "night.png")
    pictures = tmp_path / "night.png", Image.new("RGB", (50, 80), "yellow"), None
    pairs = [Pair(SCALE, tune(seed), image=picture) for seed, picture in enumerate(pictures)]
    found = score_set(pairs, models=MetricModels(clip=save_clip(tmp_path / "tiny")))
    score, values = found.scores["imsm"], [row["imsm"] for row in found.per_pair]
    assert (score.size, values[2], score.value) == (2, None, pytest.approx(sum(values[:2]) / 2))
    assert 0 < score.shuffled < 1
    assert score.shuffled != score.value
    assert score.model.endswith(f"{CLAP_MODEL}, caption bank 1")
    assert logit_scale() == pytest.approx(27.85, abs=0.01)
    assert "see the option clip" in score_set(pairs[:2]).scores["imsm"].note
    with pytest.raises(MSTError, match="neither a CLIP model's folder"):
        score_set(pairs, models=MetricModels(clip=tmp_path))


def test_a_set_scores_each_pair_as_compare_does_and_in_any_order():
    pairs = [Pair(tune(seed), tune(seed, harmonics=3)) for seed in range(5)]
    pairs += [Pair(tune(0), tune(0, harmonics=2)), Pair(Audio(torch.zeros(1, 9000), 8000), SCALE)]
    steps = []
    found = score_set(pairs, on_step=lambda *step: steps.append(step))
    assert steps == [(done, 14) for done in range(1, 15)]
    for pair, row in zip(pairs, found.per_pair, strict=True):
        alone = compare(pair.source, pair.result).scores
        assert row == pytest.approx({name: s.value for name, s in alone.items()} | {"imsm": None})
    melody = found.scores["melody_kept"]
    assert (melody.size, melody.note) == (6, "shuffled is against the other pairs' sources")
    assert abs(melody.shuffled) < 0.2 < 0.9 < melody.value
    assert score_set(pairs[::-1]).scores["melody_kept"] == melody
    assert "of 6 of the 7 pairs" in str(found)
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["sizes"]["melody_kept"] == 6


def test_takes_of_one_source_are_never_each_others_baseline():
    score = score_set([Pair(tune(1), tune(1, n)) for n in (2, 3)]).scores["melody_kept"]
    assert score.shuffled < 0.5
    assert "shifted in time" in score.note


def test_the_work_grows_with_the_pairs_and_a_second_call_decodes_nothing(
    own_cache, tmp_path, monkeypatch
):
    paths = [tmp_path / f"{seed}.wav" for seed in range(12)]
    for seed, path in enumerate(paths):
        write_audio(tune(seed), path)
    reads, comparisons, compared = [], [], preservation.kept_scores
    monkeypatch.setattr(clips, "read_audio", lambda path: reads.append(path) or read_audio(path))
    monkeypatch.setattr(
        preservation, "kept_scores", lambda *two: comparisons.append(1) or compared(*two)
    )
    pairs = list(map(Pair, paths[:6], paths[6:]))
    first = score_set(pairs)
    assert (len(reads), len(comparisons)) == (12, 4 * 6)
    assert score_set(pairs[2:4]).per_pair == first.per_pair[2:4]
    assert len(reads) == 12

    write_audio(tune(0), paths[6])
    assert score_set(pairs[:1]).per_pair[0]["melody_kept"] == pytest.approx(1)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"\x80?", b"\x81?", 1)],
)
def test_a_damaged_entry_is_computed_again(own_cache, damage):
    cached(("key",), lambda: torch.ones(50))
    assert cached(("key",), None).equal(torch.ones(50))
    (path,) = (path for path in own_cache.rglob("*") if path.is_file())
    path.write_bytes(damage(path.read_bytes()))
    assert cached(("key",), lambda: torch.zeros(1)).equal(torch.zeros(1))
    assert cached(("key",), None).equal(torch.zeros(1))


def test_writers_share_the_cache_and_none_is_needed(own_cache):
    def entry(number):
        return cached((str(number // 8),), lambda: torch.full((9999,), number // 8))

    with ThreadPoolExecutor(8) as pool:
        assert [int(found[-1]) for found in pool.map(entry, range(80))] == sorted([*range(10)] * 8)
    assert sum(path.is_file() for path in own_cache.rglob("*")) == 10
    own_cache.rename(own_cache.with_name("moved"))
    own_cache.write_text("a file, where the folder should be")
    assert score_set([Pair(SCALE, SCALE)]).scores["melody_kept"].value == pytest.approx(1)


def test_results_are_paired_with_sources_by_name(tmp_path):
    names = ["Caf\u00e9.wav", "a.wav", "a-2.wav", "ab.mp3", "set/a.wav", "notes.txt", "._a.wav"]
    results = ["a-2.flac", "a-3.flac", "a.jazz.ogg", "CAFE\u0301.flac", "set/a.flac"]
    for name in names + [f"out/{name}" for name in results]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    pairs, unused = pair_by_name(tmp_path, tmp_path / "out")
    found = {r.relative_to(tmp_path / "out").as_posix(): s for s, r in pairs}
    expected = ["a-2.wav", "a.wav", "a.wav", names[0], "set/a.wav"]
    assert [found[name] for name in results] == [tmp_path / name for name in expected]
    assert unused == [tmp_path / "ab.mp3"]
    (tmp_path / "a.mp3").touch()
    with pytest.raises(MSTError, match=r"a-3\.flac could come from"):
        pair_by_name(tmp_path, tmp_path / "out")


@pytest.fixture
def folders(tmp_path):
    for seed in range(2):
        write_audio(tune(seed), tmp_path / "in" / f"{seed}.wav")
        write_audio(tune(seed, harmonics=3), tmp_path / "out" / f"{seed}.flac")


@pytest.mark.usefixtures("folders")
def test_the_command_scores_two_folders_against_a_reference(mst):
    status, out, _ = mst("score", "in", "out", "--reference", "out", "--json")
    found = json.loads(out)
    assert (status, found["pairs"], found["reference"]) == (0, 2, 2)
    assert found["fd_clap"] == pytest.approx(0, abs=1e-9)
    assert found["kad_clap"] == pytest.approx(-39.3469, abs=1e-3)
    assert (found["models"]["kad_clap"], found["sizes"]["kad_clap"]) == (CLAP_MODEL, 2)
    assert found["melody_kept"] > 0.9 > found["shuffled"]["melody_kept"]
    assert found["per_pair"][1]["result"].endswith("1.flac")
    assert found["undefined"]["fad"].endswith("see the option vggish")
    assert found["undefined"]["kad"].endswith("see the option cnn14")
    text = mst("score", "in/0.wav", "out/0.flac")[1]
    assert "F0-PCC: 1.00 (shuffled " in text
    assert "FAD, FD, KAD, FD-CLAP, KAD-CLAP: undefined (no reference" in text


@pytest.mark.usefixtures("folders")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in out/0.flac", "two files or two folders"),
        ("in nowhere", "nowhere does not exist"),
        ("in out --plot plot.png", "--plot draws one pair"),
        ("in out --reference in/0.wav", "0.wav is not a folder"),
        ("in out --vggish gone.pth", "gone.pth does not exist"),
        ("in out --cnn14 in/0.wav", "not a PyTorch checkpoint"),
        ("in .", "0.flac has no source"),
    ],
)
def test_the_command_names_a_mistake(mst, arguments, message):
    status, out, error = mst("score", *arguments.split())
    assert (status, out, len(error.splitlines())) == (1, "", 1)
    assert message in error


def test_the_node_takes_a_reference_folder_and_stays_inside_comfyui(server):
    for seed in range(2):
        write_audio(tune(seed), server.folder / "input" / "real" / f"{seed}.wav")
    write_audio(tune(0), server.folder / "input" / "tune.wav")
    graph = {
        "load": node("MST_LoadAudio", audio="tune.wav"),
        "score": node("MST_ScoreMetrics", source=["load", 0], result=["load", 0]),
    }
    graph["score"]["inputs"]["reference_folder"] = "../user"
    assert "outside ComfyUI's input folder" in server.error(graph)
    graph["score"]["inputs"]["reference_folder"] = "real"
    report = server.run(graph)["score"]["text"][0]
    assert "F0-PCC: 1.00 (shuffled " in report
    assert "1 against 2 reference clips" in report
    assert "FAD: undefined (no VGGish weights were given; see the option vggish)" in report
