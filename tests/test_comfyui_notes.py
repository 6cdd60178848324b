"""Lead sheets, corrections, MIDI and stems through the nodes."""

import json

import mido
import pytest
import soundfile
import torch
from comfy_server import example_graph, load, needs_browser, node, one_box, queued, run
from known_tunes import block_chords, ode, save, track
from support import noise
from tiny_soundfont import needs_tinysoundfont, write_soundfont

from mst_core import Audio, read_audio, read_lead_sheet, write_audio
from mst_core.leadsheet import PARTS


@pytest.fixture(scope="module", autouse=True)
def _song(server, clip):
    write_audio(clip, server.folder / "input" / "two_bars.flac")


def files(server, output):
    return [server.folder / "output" / f["subfolder"] / f["filename"] for f in output["mst_files"]]


def midi_saver(source):
    return node("MST_SaveMIDI", audio=[source, 0], filename_prefix="midi/test")


def stems_in(paths):
    """By name, as another library reads them."""
    read = {path.stem: soundfile.read(path, dtype="float32", always_2d=True)[0] for path in paths}
    return {name: torch.from_numpy(samples.T) for name, samples in read.items()}


@needs_browser
def test_the_example_saves_the_chosen_takes_mix_midi_and_stems(server, page):
    graph, ids = example_graph(page, "midi_and_stems")
    graph[ids["MST_LoadAudio"]]["inputs"]["audio"] = "two_bars.flac"
    del graph[ids["MST_Player"]]["inputs"]["style"]
    mixes, notes = [], []
    for take in (1, 2):
        graph[ids["MST_Player"]]["inputs"]["take"] = take
        outputs = server.run(graph)
        mixes.append(read_audio(*server.saved(outputs[ids["SaveAudio"]])).waveform)
        stems = stems_in(files(server, outputs[ids["MST_SaveStems"]]))
        assert stems.keys() == set(PARTS)
        torch.testing.assert_close(sum(stems.values()), mixes[-1], atol=1e-4, rtol=0)
        (path,) = files(server, outputs[ids["MST_SaveMIDI"]])
        assert "melody" in [one.name for one in mido.MidiFile(path).tracks]
        notes.append(path)
    assert not torch.equal(*mixes)
    assert notes[0] != notes[1]  # nothing is replaced
    assert read_lead_sheet(*files(server, outputs[ids["MST_SaveLeadSheet"]])).melody


@pytest.mark.parametrize("kind", ["MST_Restyle", "MST_FlowEditSampler"])
def test_corrections_reach_the_restyle_its_midi_and_the_player(kind, server):
    told = {"bpm": 107, "time_signature": "3/4", "downbeat": "0,1", "progression": "Ebm | Ab7"}
    graph = one_box("two_bars.flac", **told) | {
        "midi": midi_saver("edit"),
        "player": node("MST_Player", source=["load", 0], result=["edit", 0], take=1),
    }
    if kind == "MST_FlowEditSampler":
        graph["style"] = node(
            "MST_CrossAdapterCondition", style="harp", image_weight=0.5, source=""
        )
        graph["edit"] = node(
            kind, audio=["load", 0], style=["style", 0], strength=0.85, seed=0, **told
        )
    outputs = server.run(graph)
    sheet = read_lead_sheet(*files(server, outputs["midi"]))
    assert sheet.time_signature == "3/4"
    assert {"Ebm", "Ab7"} <= {chord.symbol for chord in sheet.chords}
    (name,) = outputs["player"]["mst_views"]
    drawn = json.loads((server.folder / "temp" / "mst-player" / name / "view.json").read_text())
    symbols = [symbol for _, end_s, symbol, _ in drawn["sheet"]["chords"] if end_s > 0.3]
    assert symbols == ["Ebm", "Ab7", "Ebm"]
    assert drawn["sheet"]["bars"][0] == pytest.approx(0.1, abs=0.07)


@pytest.mark.parametrize("kind", ["MST_Restyle", "MST_FlowEditSampler"])
def test_a_band_alone_is_a_style_and_an_unknown_instrument_is_named(kind, server):
    told = {"band": "melody=oboe, bass=none", "mix": "chords=mute"}
    graph = one_box("two_bars.flac", **told) | {"midi": midi_saver("edit")}
    graph["edit"]["inputs"]["style"] = ""
    if kind == "MST_FlowEditSampler":
        graph["edit"] = node(kind, audio=["load", 0], strength=0.85, seed=0, **told)
    sheet = read_lead_sheet(*files(server, server.run(graph)["midi"]))
    assert (sheet.programs["melody"], sheet.bass, sheet.accompaniment) == (68, (), ())
    graph["edit"]["inputs"]["band"] = "melody=obo"
    assert "try oboe" in server.error(graph)


@needs_tinysoundfont
def test_a_soundfont_in_the_models_folder_plays_and_one_outside_is_refused(server):
    (folder := server.folder / "models" / "mst" / "fonts").mkdir(parents=True, exist_ok=True)
    write_soundfont(folder / "tiny.sf2")
    graph = one_box("two_bars.flac", band="melody=oboe", soundfont="fonts/tiny.sf2")
    assert "tiny.sf2 has no oboe, so its Sine plays." in server.run(graph)["edit"]["text"][0]
    write_soundfont(server.folder / "models" / "outside.sf2")
    graph["edit"]["inputs"]["soundfont"] = "../outside.sf2"
    answer = server.post("/prompt", {"prompt": graph}).json()
    # Newer hosts refuse it when it is queued, and older ones leave that to the node.
    refusal = answer["node_errors"] or server.wait(answer["prompt_id"])["status"]["messages"][-1]
    assert "outside.sf2" in str(refusal)
    assert "not in" in str(refusal) or "is outside ComfyUI's" in str(refusal)


def test_the_melody_rests_under_a_singer_who_sings_throughout(server):
    graph = one_box("two_bars.flac", under=["load", 0]) | {"midi": midi_saver("edit")}
    sheet = read_lead_sheet(*files(server, server.run(graph)["midi"]))
    assert (bool(sheet.melody), bool(sheet.accompaniment)) == (False, True)


def test_a_correction_that_cannot_be_read_is_named(server):
    assert "H#9" in server.error(one_box("two_bars.flac", progression="C | H#9"))


@pytest.mark.parametrize("role", ["source", "lead_sheet"])
def test_a_midi_files_tune_comes_out_note_for_note(role, server):
    tune = ode()[:8]
    save(
        server.folder / "input" / "ode.mid",
        track(tune, "melody"),
        track(block_chords()[:6], channel=1),
    )
    graph = one_box("ode.mid")
    if role == "lead_sheet":
        graph = one_box("two_bars.flac", lead_sheet=["sheet", 0])
        graph["sheet"] = node("MST_LoadLeadSheet", file="ode.mid")
    outputs = server.run(graph | {"midi": midi_saver("edit")})
    played = read_lead_sheet(*files(server, outputs["midi"])).melody
    assert [note.pitch % 12 for note in played] == [note.pitch % 12 for note in tune]
    assert [note.start_s for note in played] == pytest.approx([n.start_s for n in tune], abs=0.02)


def test_a_kept_singer_is_one_more_stem(server, clip):
    voice = Audio(noise(2, clip.waveform.shape[1], 44_100).waveform / 4, 44_100)
    write_audio(voice, server.folder / "input" / "hiss.flac")
    graph = one_box("two_bars.flac", stems=True) | {
        "voice": node("MST_LoadAudio", audio="hiss.flac"),
        "keep": node("MST_KeepVocals", vocals=["voice", 0], backing=["edit", 0]),
        "stems": node("MST_Stems", audio=["keep", 0]),
        "midi": midi_saver("keep"),
        "save": node("SaveAudio", audio=["keep", 0], filename_prefix="mix"),
    }
    for slot in range(6):
        graph[f"{slot}"] = node("SaveAudio", audio=["stems", slot], filename_prefix="stem")
    outputs = server.run(graph)
    mix, *stems = (read_audio(*server.saved(outputs[key])).waveform for key in ["save", *"012345"])
    torch.testing.assert_close(sum(stems), mix, atol=3e-4, rtol=0)
    torch.testing.assert_close(stems[5], voice.waveform, atol=1e-3, rtol=0)
    assert not stems[4].any()  # nothing remains of the source


@pytest.mark.parametrize(
    ("kind", "source", "says"),
    [
        ("MST_SaveMIDI", "load", "use Hear Lead Sheet"),
        ("MST_SaveStems", "load", "split this with Demucs"),
        ("MST_SaveStems", "edit", "turn on its stems switch"),
    ],
)
def test_audio_without_notes_or_stems_says_what_to_do(kind, source, says, server):
    saver = node(kind, audio=[source, 0], filename_prefix="never/written")
    assert says in server.error(one_box("two_bars.flac") | {"save": saver})
    assert not (server.folder / "output" / "never").exists()


@needs_browser
def test_a_stems_node_turns_on_the_samplers_switch_and_links_to_its_files(server, page):
    saver = node("MST_SaveStems", audio=["edit", 0], filename_prefix="linked")
    load(page, one_box("two_bars.flac") | {"save": saver}, {"MST_SaveStems": [600, 300]})
    outputs = run(page, server)
    assert queued(page, "MST_Restyle")["stems"] is True
    address = page.get_by_role("link", name="melody.wav").get_attribute("href")
    (output,) = [one for one in outputs.values() if "mst_files" in one]
    assert server.http.get(server.url + address).content == files(server, output)[0].read_bytes()


@needs_browser
def test_the_widgets_that_0_3_0_saved_keep_their_meaning(server, page):
    saved = {
        "MST_Restyle": {
            "style": "harp",
            "strength": 0.7,
            "melody": 0.4,
            "seed": 3,
            "control": "fixed",
            "image_weight": 0.2,
            "encoder": "clip",
            "source": "a piano",
            "loop": True,
            "takes": 4,
        },
        "MST_FlowEditSampler": {
            "strength": 0.7,
            "seed": 3,
            "control": "increment",
            "preset": "paper",
            "loop": True,
            "takes": 2,
            "method": "sdedit",
            "gamma": 0.1,
            "eta": 0.2,
            "held_share": 0.3,
        },
        "MST_CrossAdapterCondition": {"style": "harp", "image_weight": 0.2, "source": "a piano"},
        "MST_Player": {"take": 2},
    }
    added = {"bpm": 0, "time_signature": "", "downbeat": "", "progression": "", "stems": False}
    added |= {"band": "", "mix": "", "soundfont": "none"}
    nodes = [
        {"id": number, "type": kind, "pos": [0, 0], "size": [300, 300], "flags": {}, "order": 0}
        | {"mode": 0, "properties": {}, "widgets_values": list(values.values())}
        for number, (kind, values) in enumerate(saved.items(), start=1)
    ]
    workflow = {"last_node_id": 4, "last_link_id": 0, "nodes": nodes, "links": [], "version": 0.4}
    page.evaluate("workflow => app.loadGraphData(workflow)", workflow)
    for kind, values in saved.items():
        expected = added | {"encoder": "clip+vit"} | values
        assert queued(page, kind).items() <= expected.items()
        assert queued(page, kind).keys() >= values.keys() - {"control"}
