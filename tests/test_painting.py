"""The visual brief: its tokens, its merge, and the scenes that music gets."""

import json
import re
from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import C_MAJOR_SCALE, SHARED, needs_shared, noise, quick, tones
from test_language import said, serving
from tokenizers import Tokenizer
from torch.nn.functional import pad

from mst_core import Audio, MSTError, describe_music, read_audio, write_audio
from mst_core.painting import moods
from mst_core.painting.brief import compose, write_brief, write_briefs
from mst_core.painting.catalogue import Catalogue, Light, choose_scene, motifs, pairings, parts
from mst_core.painting.merge import distill, inconsistency
from mst_core.painting.phrases import is_literal, phrases_of
from mst_core.painting.request import DIMENSIONS, TAKES, Feel, Music, Request
from mst_core.painting.sections import find_sections
from mst_core.painting.tokens import ENDINGS, count_tokens, english_words
from mst_core.painting.writers import load_writer

LITERAL = r"(?i)\b(piano|guitar|violin|trumpet|drum|sax|orchestra|music|sheet|note|sing|vibraph)"
PORTRAIT = (
    "Close-up portrait of a person with a neutral expression, looking directly at the camera, "
    "symmetrical composition"
)
TUNE = [C_MAJOR_SCALE[step] for step in (0, 2, 4, 5, 4, 2, 1, 0)]


@pytest.fixture(scope="module")
def clip_counts(host_path):
    """True counts, from the vocabulary that ComfyUI ships."""
    from transformers import CLIPTokenizer

    slow = CLIPTokenizer.from_pretrained(host_path / "comfy" / "sd1_tokenizer")
    tokenizer = Tokenizer.from_str(slow.backend_tokenizer.to_str())
    return lambda texts: [len(x) for x in tokenizer.encode_batch(texts, add_special_tokens=False)]


def request_for(motif, brightness=0.5, **known):
    fits = tuple(99.0 * (other == motif) for other in motifs())
    return Request(Music("a tune", Feel(motif.valence, motif.energy, brightness), fits, **known))


def feeling_of(scene):
    return torch.tensor([part[:2] for part in pairings()[scene]]).mean(dim=0).tolist()


def calm():
    return tones(TUNE, note_s=0.75, harmonics=2, decay=2, fade_s=0.02)


def fierce():
    """The same tune as fast, distorted power chords over bursts of noise."""
    root, fifth = (tones([p - drop for p in TUNE] * 4, 0.1875, harmonics=6) for drop in (24, 17))
    hits = noise(1, root.waveform.shape[1], 22_050).waveform
    hits *= 4 * torch.exp(-(torch.arange(hits.shape[1]) % 4134) / 900)
    return Audio(0.4 * torch.tanh(15 * (root.waveform + fifth.waveform)) + hits, 22_050)


def test_the_stored_counts_are_clips(clip_counts):
    words = [word for ending in ENDINGS for word in english_words(ending)]
    assert len(words) > 100_000
    assert list(map(count_tokens, words)) == clip_counts(words)


@settings(quick, max_examples=300)
@given(
    st.lists(st.sampled_from(["the", "'s", "'ll", "Moon", "lit", " ", ",", "7", "-"]) | st.text())
)
def test_no_text_takes_more_tokens_than_is_counted(clip_counts, pieces):
    assert clip_counts(["".join(pieces)])[0] <= count_tokens("".join(pieces))


def test_every_motif_fills_its_lengths_and_never_passes_them(clip_counts):
    for motif, style in zip(motifs(), [*moods.MEDIA] * 10, strict=False):
        known = {"style": style, "instruments": ("piano", "drums"), "time_signature": "3/4"}
        request = request_for(motif, motif.energy, **known)
        brief, scene = compose(request, Catalogue()), choose_scene(request)
        assert motif in scene
        assert scene.place.ground in set(scene.figure.grounds.split()) & set(
            scene.light.grounds.split()
        )
        assert brief.prompt.startswith(scene.iconography)
        assert all(scene.facts(name) in brief.prompt for name in DIMENSIONS[:4])
        assert 65 <= clip_counts([brief.prompt])[0] == count_tokens(brief.prompt) <= 75
        assert max(clip_counts([getattr(brief, name) for name in DIMENSIONS])) <= 50
        for drafts in brief.drafts.values():
            short, middle, long = clip_counts([drafts[length] for length in (20, 50, 70)])
            assert short <= 20
            assert short < middle <= 50
            assert middle < long <= 70


def test_the_filter_has_nothing_to_take_from_the_catalogue():
    phrases = [*pairings(), *(phrase for motif in motifs() for phrase in motif[5:])]
    phrases += [phrase for light in parts(Light) for phrase in light[3:]]
    phrases += [*moods.TOUCH.values(), *(m for media in moods.MEDIA.values() for m in media)]
    for level, other, name in product((0.1, 0.4, 0.5, 0.9), (0.1, 0.5, 0.9), DIMENSIONS):
        plain, vivid = moods.looks(Feel(level, other, other), name)
        phrases += plain + vivid
    assert [phrase for phrase in phrases if phrases_of(phrase) != [phrase]] == []
    assert len({motif.shows for motif in motifs()}) == len(motifs())


@pytest.mark.parametrize(
    ("answer", "phrases"),
    [
        ("Sure! Here is the scene:\n\n**Color:** Deep teal, gold.", ["deep teal", "gold"]),
        ("A grand, black PIANO in a field, its lid open, tall grass", ["tall grass"]),
        ("- violins\n- Sheet music\n- a string of lanterns ♪\n- a band of mist", ["a string of lanterns", "a band of mist"]),
        ("The picture shows a lone, weathered pier; gulls", ["a lone, weathered pier", "gulls"]),
        ('A sign reading "Home", fog, fog, a jazz band', ["fog"]),
        ("(red sky:1.4), {a|b} embedding:bad", ["red sky", "a b embedding", "bad"]),
        ("A hornet on a harpoon, a pale moon above the", ["a hornet on a harpoon", "a pale moon above"]),
        ("A slum under a slum under a slum, layer after layer", ["layer after layer"]),
        ("I'm sorry, but I cannot do that.", []),
    ],
)  # fmt: skip
def test_an_answer_becomes_phrases_with_nothing_literal(answer, phrases):
    assert phrases_of(answer) == phrases


def test_the_merge_keeps_the_facts_a_vivid_cue_and_what_the_drafts_share():
    drafts = {
        20: ["a red barn"],
        50: ["the red barns", "a green tractor", "golden wheat"],
        70: ["a red barn", "golden wheat", "clouds like torn silk"],
    }
    merged = distill(drafts, 12)
    assert merged == ["a red barn", "golden wheat", "clouds like torn silk"]
    assert inconsistency(merged, drafts) == pytest.approx((0 + 2 / 6 + 0) / 3)
    assert inconsistency(drafts[50], drafts) == pytest.approx((0 + 0 + 4 / 8) / 3)
    assert "the red barns" not in distill(drafts)


class Parrot:
    name = "a parrot"

    def __init__(self, text):
        self.draft = lambda *_: dict.fromkeys((20, 50, 70), text)


@quick
@given(
    st.lists(st.sampled_from(["mist ", "a piano ", "red barn", ", ", "with ", ". "]) | st.text(), max_size=90),
    st.sampled_from(["", "a cat", "Café №1 (at night)."]),
    st.integers(40, 120),
)  # fmt: skip
def test_whatever_a_writer_says_the_limits_and_the_subject_hold(pieces, subject, limit):
    brief = compose(
        request_for(motifs()[0])._replace(subject=subject), Parrot("".join(pieces)), limit
    )
    assert 0 < count_tokens(brief.prompt) <= limit - 2
    assert all(0 < count_tokens(getattr(brief, name)) <= 50 for name in DIMENSIONS)
    assert brief.prompt.startswith(subject)
    assert not any(map(is_literal, brief.as_dict().values()))


def test_a_subject_is_kept_and_the_music_sets_its_mood():
    dark, bright = (
        write_brief(caption=caption, subject=PORTRAIT).prompt
        for caption in ("dark, restless, aggressive", "happy and hopeful")
    )
    assert dark.startswith(f"{PORTRAIT}, ")
    assert bright.startswith(f"{PORTRAIT}, ")
    assert re.search("furious|ominous|restless", dark)
    assert re.search("cheerful|joyful", bright)
    assert not any(motif.shows in dark + bright for motif in motifs())
    asked = write_brief(caption="jazz", subject="A cat at a piano")
    assert asked.prompt.startswith("A cat at a piano")
    assert "instrument" not in asked.negative
    assert "instrument" in write_brief(caption="jazz").negative


def test_a_caption_outweighs_the_recording_in_mood_and_genre(clip):
    happy, told = write_brief(clip, "happy and upbeat"), write_brief(clip, "sad, slow blues")
    assert told.feel.valence < 0.46 < happy.feel.valence
    assert told.prompt.startswith(f"{told.scene}, {moods.MEDIA['blues'][0]}, ")


@quick
@given(st.floats(0, 1), st.floats(0, 1))
def test_whatever_is_felt_the_picture_has_the_mood_that_describe_names(valence, energy):
    shades = {
        "calm": {"calm", "tender"},
        "cheerful": {"easy-going", "driving", "cheerful", "euphoric"},
        "melancholic": {"desolate", "wistful"},
        "tense": {"ominous", "furious", "mysterious", "restless"},
    }
    for mood, names in shades.items():
        assert moods.mood_of(moods.in_mood(Feel(valence, energy, 0.5), mood)).name in names


def test_pieces_that_differ_only_in_key_and_tempo_seldom_share_a_scene():
    music = Music("", Feel(0.3, 0.2, 0.5), (0.0,) * len(motifs()))
    pieces = [f"sad, in {key} minor, {bpm} bpm" for key in "ACDEG" for bpm in range(60, 90, 5)]
    scenes = {choose_scene(Request(music._replace(words=words))).iconography for words in pieces}
    assert len(scenes) > 20
    assert all(max(feeling_of(scene)) < 0.46 for scene in scenes)


def test_the_most_sections_all_get_scenes_of_their_own():
    request = request_for(motifs()[0])
    for _ in range(32):
        request = request._replace(avoid=(*request.avoid, choose_scene(request).iconography))
    assert len(set(request.avoid)) == 32


def test_a_seed_repeats_its_scene_and_the_next_gives_another():
    briefs = [write_brief(caption="a sad, slow piano", seed=seed) for seed in range(TAKES)]
    assert len({brief.scene for brief in briefs}) == TAKES
    assert all(max(feeling_of(brief.scene)) < 0.55 for brief in briefs)
    assert write_brief(caption=" a sad,\n slow piano ", seed=3) == briefs[3]


def test_calm_and_fierce_playings_of_a_tune_get_calm_and_fierce_pictures():
    song = Audio(torch.cat([calm().waveform, torch.zeros(1, 99_000), fierce().waveform], 1), 22_050)
    quiet, loud = write_briefs(song, 3)
    assert quiet.span_s[0] == 0
    assert loud.span_s[0] == pytest.approx(10.5, abs=0.5)
    assert quiet.notes[-1].startswith("There is no music to paint from")
    assert quiet.feel.energy < 0.4 < 0.6 < loud.feel.energy
    for brief in (quiet, loud):
        start, end = (round(22_050 * time_s) for time_s in brief.span_s)
        assert brief.music.startswith(
            describe_music(Audio(song.waveform[:, start:end], 22_050)).mood
        )
    assert "still and spacious" in quiet.composition
    assert "dynamic" in loud.composition
    assert feeling_of(quiet.scene)[1] + 0.3 < feeling_of(loud.scene)[1]
    assert quiet.textures.split(",")[0] == loud.textures.split(",")[0]  # the medium


def test_sections_begin_where_the_sound_changes():
    parts = [
        tones([pitch], seconds, harmonics=3) for pitch, seconds in ((48, 7), (84, 4), (60, 12))
    ]
    song = Audio(torch.cat([part.waveform for part in parts], dim=1), 22_050)
    starts, ends = zip(*find_sections(song, 3), strict=True)
    assert (starts, ends[-1]) == (pytest.approx((0, 7, 11), abs=0.5), 23)
    assert min(end - start for start, end in find_sections(song, 7)) >= 3


@needs_shared
def test_five_recordings_get_five_scenes_and_none_is_literal():
    briefs = []
    for path in sorted((SHARED / "music").glob("*.ogg")):
        song = read_audio(path)
        start = max(0, song.waveform.shape[1] // 2 - 5 * song.sample_rate)
        middle = song.waveform[:, start : start + 10 * song.sample_rate]
        briefs.append(write_brief(Audio(middle, song.sample_rate)))
    assert len({brief.scene for brief in briefs}) == 5
    assert not re.search(LITERAL, " ".join(t for b in briefs for t in b.as_dict().values()))


def test_the_command_prints_the_six_keys(mst, clip_file):
    status, out, _ = mst("paint", clip_file, "--json", "--max-tokens", 40)
    brief = json.loads(out)
    assert (status, list(brief)) == (0, [*DIMENSIONS, "prompt"])
    assert 30 < count_tokens(brief["prompt"]) <= 38
    _, out, _ = mst("paint", "--caption", "salsa", "--drafts")
    assert out.splitlines()[0] == write_brief(caption="salsa").prompt
    assert "\nlighting at 70: " in out


def test_what_is_not_music_gets_an_answer_and_no_picture(mst, tmp_path):
    write_audio(Audio(torch.zeros(1, 160_000), 22_050), tmp_path / "hush.flac")
    write_audio(tones([60], 0.2), tmp_path / "blip.flac")
    write_audio(
        Audio(pad(tones([60], 0.2).waveform, (50_000, 50_000)), 22_050), tmp_path / "far.flac"
    )
    mistakes = {
        "far.flac holds a sound too short": ["far.flac"],
        "hush.flac holds silence, so there is nothing to paint": ["hush.flac"],
        "hush.flac holds silence": ["hush.flac", "--sections", 2],
        "blip.flac holds a sound too short": ["blip.flac"],
        "too short for 2 sections": ["blip.flac", "--sections", 2],
        "give a recording, a caption or both": [],
        "'asdf qwer' gives nothing to paint": ["--caption", "asdf qwer"],
        "A caption has no sections": ["--caption", "jazz", "--sections", 2],
        "shorten the subject, or raise max_tokens": ["--caption", "jazz", "--subject", "cat " * 70],
        "max_tokens must be between": ["--caption", "jazz", "--max-tokens", 3],
    }
    for message, arguments in mistakes.items():
        status, out, error = mst("paint", *arguments, "--json")
        assert (status, out, message in error) == (1, "", True), error
    status, out, error = mst("paint", "hush.flac", "--caption", "salsa", "--json")
    assert json.loads(out) == write_brief(caption="salsa").as_dict()
    assert "only the caption is painted" in error


def test_a_server_is_asked_at_three_lengths_and_its_instruments_are_dropped():
    def reply(question):
        if "Describe what the picture shows" in question:
            return said("A fox on a frozen pond, a violin in the snow, " + "far " * 200)
        return said("Sheet music." if "colours" in question else "Pale winter haze")

    with serving(reply) as (url, requests):
        writer = load_writer("big", server=url)
        brief = write_brief(caption="a sad violin", writer=writer)
        write_brief(caption="a sad violin", writer=writer, seed=1)
    asked = [body["messages"][0]["content"] for *_, body in requests]
    assert [re.search(r"(\d+) tokens", q)[1] for q in asked[:15]] == ["20", "50", "70"] * 5
    assert all('shows "a fox on a frozen pond"' in question for question in asked[3:15])
    assert not set(asked[:15]) & set(asked[15:])
    assert brief.prompt.startswith("a fox on a frozen pond")
    assert (brief.lighting, brief.failed, brief.writer) == ("pale winter haze", ("color",), "big")
    assert "big wrote nothing usable for color" in str(brief)
    assert not re.search(LITERAL, " ".join(brief.as_dict().values()))


def test_a_painter_cannot_be_on_a_server():
    with serving(said) as (url, requests), pytest.raises(MSTError, match="runs on this machine"):
        load_writer("big", server=url, painter="mine")
    assert not requests
