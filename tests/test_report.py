"""The report: its audio, and the player in it, in a real browser."""

import io
import json
import re

import numpy as np
import pytest
import soundfile
import soxr
from comfy_server import needs_browser
from known_tunes import beats, ode
from support import C_MAJOR_SCALE, noise, tones

from mst_core import Audio, MSTError
from mst_core.corrections import Corrections
from mst_core.leadsheet import Chord, LeadSheet
from mst_core.metrics.pair import compare_all
from mst_core.metrics.takes import Take
from mst_core.report.page import write_report
from mst_core.report.pieces import MARGIN_S, PIECE_S, RATE_HZ, bit_rate, pieces
from mst_core.report.sheet import chart
from mst_core.report.view import view_files

# Six bars of two seconds, less a pickup of one beat.
SHEET = LeadSheet(
    12,
    melody=tuple(ode(start_s=0.5)[:16]),
    beats=beats(np.arange(0, 12, 0.5), first=4),
    key="F major",
    chords=(
        Chord(0.5, 2.5, "F"),
        Chord(2.5, 4, "Bbmaj7"),
        Chord(4, 4.5, "C7"),
        Chord(4.5, 12, "F"),
    ),
)
MARKUP = "</script></title><img src=x onerror=document.title=1><!-- $files ${title} 音"
# Keeps what reaches the speakers, as the audio thread made it.
RECORDER = """
window.recorded = [];
const TAP = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[block]]) { this.port.postMessage(block ?? new Float32Array(128)); return true; }
})`;
window.AudioContext = class extends AudioContext {
  tap = new GainNode(this);
  ready = this.audioWorklet.addModule(`data:text/javascript,${encodeURIComponent(TAP)}`).then(() => {
    const recorder = this.tap.connect(new AudioWorkletNode(this, "tap"));
    recorder.port.onmessage = ({ data }) => recorded.push(...data);
    recorder.connect(super.destination);
  });
  get destination() { return this.tap; }
  resume() { return this.ready.then(() => super.resume()); }
};
"""


def joined(audio):
    """The pieces, decoded by another library and added up."""
    files, margin = list(pieces(audio, 128_000)), round(MARGIN_S * RATE_HZ)
    parts = [soundfile.read(io.BytesIO(file), always_2d=True)[0][margin:-margin] for file in files]
    step = PIECE_S * RATE_HZ
    whole = np.zeros((step * len(parts) + step, parts[0].shape[1]))
    for index, part in enumerate(parts):
        whole[index * step :][: len(part)] += part
    return whole[: (len(parts) - 1) * step + len(parts[-1])]


@pytest.mark.parametrize(
    ("rate", "channels", "duration_s"),
    [(44_100, 2, 11), (11_025, 1, 10.02), (48_000, 1, 10), (96_000, 6, 0.1)],
)
def test_the_pieces_add_up_to_the_recording_sample_for_sample(rate, channels, duration_s):
    wave = tones([60, 71], note_s=duration_s / 2, rate=rate, harmonics=6, fade_s=0.01).waveform
    expected = soxr.resample(wave[0].numpy(), rate, RATE_HZ)
    whole = joined(Audio(wave.repeat(channels, 1), rate))
    assert len(whole) == pytest.approx(len(expected), abs=1)
    assert whole.shape[1] == (2 if channels == 2 else 1)
    length = min(len(whole), len(expected)) - 4

    def error(lag):
        return whole[2 + lag :][:length, 0] - expected[2:][:length]

    assert min(range(-2, 3), key=lambda lag: error(lag).std()) == 0
    assert abs(error(0)).max() < 0.15 * abs(expected).max()


def test_long_reports_are_compressed_harder():
    assert bit_rate(2 * 180) == 128_000
    assert bit_rate(2 * 3600) * 2 * 3600 / 8 == pytest.approx(30e6, rel=0.01)
    assert sum(map(len, pieces(noise(2, 441_000, 44_100), 32_000))) < 1.1 * 32_000 * 10 / 8


def test_a_short_take_keeps_its_place_in_time():
    source = tones(C_MAJOR_SCALE)
    half = tones(C_MAJOR_SCALE[:4], rate=16_000)
    files = dict(view_files(source, [Take(half, *compare_all(source, [half]))]))
    _, take = json.loads(files["view.json"])["tracks"]
    assert np.flatnonzero(take["peaks"])[-1] + 1 == len(take["peaks"]) / 2
    assert max(take["peaks"]) == round(0.3 * 255)


def test_takes_of_a_region_keep_their_order_and_say_what_changed():
    source = tones(C_MAJOR_SCALE)
    results = [Audio(source.waveform.clone(), 22_050) for _ in range(2)]
    results[0].waveform[:, 22_050:44_100] *= 0.9
    results[1].waveform[:, 22_050:] = noise(1, 3 * 22_050, 22_050).waveform
    takes = list(map(Take, results, compare_all(source, results)))
    assert [t.comparison.scores["copy_likeness"].value > 0.8 for t in takes] == [True, False]
    assert not any(take.comparison.near_copy for take in takes)
    _, first, second = json.loads(dict(view_files(source, takes))["view.json"])["tracks"]
    assert first["changed_s"] + second["changed_s"] == pytest.approx([1, 2, 1, 4], abs=1e-3)


def test_a_report_that_cannot_be_written_says_so(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MSTError, match="cannot be written"):
        write_report(tmp_path / "file" / "report.html", tones([60]), [])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """12 s of one steady tone. The takes are a copy upside down, and the tone with overtones."""
    source = tones([57], note_s=12)
    results = [Audio(-source.waveform, 22_050), tones([69], note_s=12, harmonics=12)]
    results[1].waveform.add_(0.5 * noise(1, 12 * 22_050, 22_050).waveform)
    takes = map(Take, results, compare_all(source, results), (2**64 - 1, 4), ("a copy", MARKUP))
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(
        path,
        source,
        list(takes),
        corrections=Corrections(lead_sheet=SHEET),
        title=f"{MARKUP}\udce9",
        files=["copy.flac", MARKUP],
    )
    return path


@pytest.fixture
def tab(browser, report):
    tab = browser.new_page(viewport={"width": 1000, "height": 900}, has_touch=True)
    requests, errors = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: errors.append(message.text))
    tab.add_init_script(RECORDER)
    tab.goto(report.as_uri())
    tab.wait_for_selector(".mst-canvas canvas")
    yield tab
    tab.close()
    assert not errors
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [report.as_uri()]


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def listen(tab, duration_s):
    """Waits for that much more sound."""
    count = tab.evaluate("recorded.length") + duration_s * RATE_HZ
    while tab.evaluate("recorded.length") < count:
        tab.wait_for_timeout(50)


def phasor(tab):
    """What was heard, and the 220 Hz tone's amplitude and phase in each 50 ms of it."""
    heard = np.trim_zeros(np.array(tab.evaluate("recorded")))
    turned = heard * np.exp(-2j * np.pi * 220 * np.arange(len(heard)) / RATE_HZ)
    return heard, 2 * turned[: len(heard) // 2400 * 2400].reshape(-1, 2400).mean(axis=1)[1:]


@needs_browser
def test_the_best_take_is_first_and_markup_stays_text(tab):
    assert tab.title() == tab.inner_text("h1") == f"{MARKUP}?"
    assert tab.inner_text(".mst-words") == MARKUP
    assert tab.locator("img").count() == 2
    assert tab.evaluate("[...document.images].map(image => image.naturalHeight)") == [12, 12]
    best, copy = tab.locator(".mst-take").all_inner_texts()
    assert re.search(r"seed 4\s+tune kept \S+\s+melody kept 0\.9", best)
    assert re.search(
        rf"seed {2**64 - 1}\s+tune kept \S+\s+melody kept 1\.00.*near copy", copy, re.S
    )
    assert tab.locator(".mst-file").all_inner_texts() == [MARKUP, "copy.flac"]
    assert tab.inner_text(".mst-scope") == "Scores of the whole piece"


@needs_browser
def test_switching_sides_across_a_join_keeps_time_and_never_clicks(tab):
    press(tab, "2", "End", *["Shift+ArrowLeft"] * 25, "Space")  # 9.5 s, just before a join
    for _ in range(2):
        listen(tab, 0.6)
        press(tab, "x")
    listen(tab, 0.6)
    heard, tone = phasor(tab)
    tone = tone[: len(tone) - 1] / tone[0] * abs(tone[0])
    steady = tone[abs(tone) > 0.29]
    assert len(steady) >= len(tone) - 4  # all but the switches
    assert np.count_nonzero(np.diff(np.sign(steady.real))) == 2
    # The copy is upside down, so one sample of drift would turn it by 0.029.
    assert abs(steady.imag / steady.real).max() < 0.014
    # A click would be a step of up to 0.6; the tone's own steepest step is 0.009.
    assert abs(np.diff(heard)).max() < 0.015


@needs_browser
def test_a_loop_wraps_with_no_gap(tab):
    press(tab, "a", "l", "End", *["Shift+ArrowLeft"] * 4, "Space")
    listen(tab, 1.2)
    heard, tone = phasor(tab)
    assert abs(tone - tone[0]).max() < 0.01
    assert abs(np.diff(heard)).max() < 0.015
    assert re.match(r"0:0\d", tab.inner_text(".mst-clock"))


def drag(tab, from_s, to_s):
    """The region's start and end after a drag of the mouse."""
    box = tab.locator(".mst-waves").bounding_box()
    tab.mouse.move(box["x"] + from_s / 12 * box["width"], box["y"] + 30)
    tab.mouse.down()
    tab.mouse.move(box["x"] + to_s / 12 * box["width"], box["y"] + 30, steps=4)
    tab.mouse.up()
    found = re.fullmatch(r"--start (\S+) --end (\S+)", tab.input_value(".mst-options"))
    return list(map(float, found.groups()))


@needs_browser
def test_a_dragged_region_snaps_to_whole_bars(tab):
    assert drag(tab, 2.2, 6.9) == [2.5, 6.5]
    assert drag(tab, 6.5, 8) == [2.5, 8.5]  # its edge
    assert drag(tab, 4.8, 5.2) == [4.5, 6.5]  # within one bar
    assert drag(tab, 10.2, 9.9) == [8.5, 10.5]
    assert drag(tab, 11, 12.5) == [10.5, 12]  # the end counts as a bar line


# Each text that is drawn, and where in the canvas's width.
PAINTED = """() => {
    const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
    prototype.fillText = function (text, x) {
        painted[text] ??= x / this.canvas.clientWidth;
        fillText.apply(this, arguments);
    };
}"""


@needs_browser
def test_bars_chords_and_notes_are_drawn_at_their_times_at_any_zoom(tab):
    def painted_after(*keys):
        for key in keys:
            tab.evaluate("() => { window.painted = {}; }")
            press(tab, key)
            tab.wait_for_function("() => Object.keys(painted).length")
        return tab.evaluate("painted")

    tab.evaluate(PAINTED)
    near, far = painted_after("+"), painted_after("-")
    for text, time_s in {"2": 2.5, "Bbmaj7": 2.5, "C7": 4, "G5": 2}.items():
        assert (far[text], near[text]) == pytest.approx((time_s / 12, time_s / 6), abs=0.006)
    assert "6" in far
    assert "6" not in near  # only what is in view is drawn
    press(tab, "ArrowRight")
    assert tab.inner_text(".mst-sheet-text") == "bar 3: F · 120 bpm, 4/4, F major"


def test_a_chart_gives_the_chords_as_a_progression():
    assert chart(SHEET).splitlines() == [
        "120 bpm, 4/4, F major",
        "16 melody notes, 6 bars, the first at 0.50 s",
        "F | Bbmaj7 Bbmaj7 Bbmaj7 C7 | F | F | F | F",
    ]


@needs_browser
def test_a_dragged_region_gives_the_options_to_copy(tab):
    tab.keyboard.down("Shift")
    assert drag(tab, 9, 3) == pytest.approx([3, 9], abs=0.03)
    assert drag(tab, 4, 6) == pytest.approx([4, 6], abs=0.03)  # inside the last one
    assert drag(tab, 5.96, 7.96) == pytest.approx([4, 8], abs=0.03)  # its edge
    assert drag(tab, 10, 12.9) == pytest.approx([10, 12], abs=0.03)  # let go outside the waveform
    tab.keyboard.up("Shift")
    assert tab.inner_text(".mst-clock").startswith("0:00.0")  # a drag is no click
    tab.evaluate(
        "() => { navigator.clipboard.writeText = async (text) => (window.copied = text); }"
    )
    tab.get_by_role("button", name="Copy", exact=True).click()
    assert tab.evaluate("copied") == "--start 10 --end 12"
    press(tab, "End")
    assert tab.inner_text(".mst-clock").startswith("0:12.0")
    tab.get_by_role("button", name="Clear").click()
    assert not tab.is_visible(".mst-options")


@needs_browser
def test_a_finger_drags_a_region_that_shows_as_it_goes_and_a_tap_seeks(tab):
    box, screen = tab.locator(".mst-waves").bounding_box(), tab.context.new_cdp_session(tab)

    def touch(kind, *times_s):
        points = [{"x": box["x"] + s / 12 * box["width"], "y": box["y"] + 30} for s in times_s]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    tab.get_by_role("button", name="Snap").tap()  # a finger has no key to hold
    touch("Start", 3)
    for time_s in (4, 5, 6):
        touch("Move", time_s)
    tab.get_by_text("Region 0:03.00 to 0:06.00").wait_for()
    assert tab.locator(".mst-region").bounding_box()["width"] == pytest.approx(
        box["width"] / 4, abs=1
    )
    touch("End")
    assert tab.input_value(".mst-options") == "--start 3 --end 6"
    touch("Start", 9)
    touch("End")
    assert tab.inner_text(".mst-clock").startswith("0:09.0")
    assert tab.input_value(".mst-options") == "--start 3 --end 6"


@needs_browser
def test_a_loop_repeats_the_region_wherever_the_playhead_was(tab):
    press(tab, "ArrowRight", "i", *["Shift+ArrowRight"] * 3, "o", "Home", "l", "Space")
    listen(tab, 0.7)
    assert re.match(r"0:05\.[0-3]", tab.inner_text(".mst-clock"))


@needs_browser
def test_sections_and_regions_work_by_keyboard(tab):
    tab.get_by_role("button", name="0:06 to 0:12: tune kept").focus()
    press(tab, "Space")
    assert tab.inner_text(".mst-clock") == "0:06.0 / 0:12.0"
    tab.get_by_role("slider").focus()
    press(tab, "i", *["Shift+ArrowRight"] * 3, "o")
    assert tab.input_value(".mst-options") == "--start 6 --end 6.3"
    tab.get_by_role("button", name="Play region").click()
    tab.get_by_role("button", name="Play", exact=True).wait_for()  # it stops at the region's end
    listen(tab, 0.2)
    assert 0.1 < len(phasor(tab)[0]) / RATE_HZ <= 0.301  # a busy machine joins it late
