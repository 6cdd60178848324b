"""What a user sees of our nodes in ComfyUI's real front end: errors, reports, tabs and uploads."""

import pytest
from comfy_server import (
    load,
    needs_browser,
    node,
    one_box,
    run,
    until,
    wait_for_start,
    wait_for_tab,
    wait_for_widget,
)
from support import C_MAJOR_SCALE, tones

from mst_core import write_audio

pytestmark = needs_browser
REPORTS = "[...document.querySelectorAll('.mst-report')].map(box => box.value).join('')"


@pytest.fixture
def scale(server):
    write_audio(tones(C_MAJOR_SCALE, fade_s=0.01), server.folder / "input" / "scale.flac")
    return "scale.flac"


@pytest.mark.parametrize("name", ["broken.mp3", f"{'a long name ' * 9}.mp3"])
def test_an_error_shows_its_cause_and_the_bare_name_in_full(name, server, page):
    (server.folder / "input" / name).write_text("not a song")
    load(page, one_box(name), {})
    page.evaluate("app.queuePrompt(0)")
    # The older front end has a dialog, and the newer a pop-up of three lines.
    shown = page.locator("[data-testid=error-overlay], .comfy-error-report").first
    message = shown.get_by_text(".mp3 is not").first
    text, everything = message.inner_text().strip(), shown.inner_text()
    is_whole = message.evaluate("box => box.scrollHeight <= box.clientHeight + 1")
    lines = message.evaluate(
        "box => box.scrollHeight / parseFloat(getComputedStyle(box).lineHeight)"
    )
    frame = page.locator("[data-testid=error-overlay], .p-dialog")
    frame.get_by_role("button", name="Close").click()
    shown.wait_for(state="hidden")
    assert text.removeprefix("MSTError: ").startswith(name[:10])
    assert "; " in text  # before the next step
    assert "/" not in everything
    assert is_whole
    assert len(name) > 12 or not text.startswith("MSTError") or lines < 3.5


def test_results_stay_with_their_workflow_through_a_change_of_tab_and_a_reload(server, page, scale):
    def open_tab(name):
        page.locator(".workflow-tab", has_text=name).click()
        wait_for_tab(page, name)

    gate = server.folder / "gate"
    graph = one_box(scale) | {
        "gate": node("WaitForFile", audio=["load", 0], path=str(gate)),
        "player": node("MST_Player", source=["load", 0], result=["edit", 0], take=1),
    }
    graph["edit"]["inputs"]["audio"] = ["gate", 0]
    load(page, graph, {"MST_Player": [900, 200], "MST_Restyle": [300, 200]})
    workflow = page.evaluate("app.graph.serialize()") | {"id": "0" * 8 + "-0000" * 4 + "0" * 8}
    for name in ("other", "mine"):  # with the same numbers for their nodes
        page.evaluate("([w, name]) => app.loadGraphData(w, true, true, name)", [workflow, name])
    page.evaluate("app.queuePrompt(0)")
    (running,) = until(lambda: server.get("/queue")["queue_running"])
    open_tab("other")
    gate.touch()
    server.wait(running[1])
    page.wait_for_timeout(700)
    assert page.evaluate(REPORTS) == ""
    assert page.locator(".mst-take").count() == 0

    def shows_my_result():
        page.wait_for_function(f"""{REPORTS}.includes('to "harp"')""")
        page.locator(".mst-take").wait_for()

    open_tab("mine")
    shows_my_result()
    open_tab("other")
    page.locator(".mst-take").wait_for(state="detached")
    assert page.evaluate(REPORTS) == ""
    open_tab("mine")
    shows_my_result()
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    wait_for_start(page)
    shows_my_result()


def test_a_new_score_node_shows_its_whole_report(server, page, scale):
    graph = one_box(scale) | {
        "score": node("MST_ScoreMetrics", source=["load", 0], result=["edit", 0])
    }
    load(page, graph, {"MST_ScoreMetrics": [600, 200]})
    size = page.evaluate("[...LiteGraph.createNode('MST_ScoreMetrics').size]")
    page.evaluate("size => app.graph.findNodesByType('MST_ScoreMetrics')[0].setSize(size)", size)
    run(page, server)
    page.wait_for_function(
        """[...document.querySelectorAll('.mst-report')].some(box =>
            box.value.includes('rhythm kept') && box.clientHeight && box.scrollHeight <= box.clientHeight)"""
    )


def test_the_loaders_picker_takes_a_video(server, page, tmp_path):
    (tmp_path / "holiday.mkv").write_bytes(b"a film")
    load(page, one_box(), {})
    page.mouse.click(900, 900)  # a browser opens its picker only for a user
    with page.expect_file_chooser() as opened:
        page.evaluate(
            "app.graph.findNodesByType('MST_LoadAudio')[0].widgets.find(w => w.name == 'upload').callback()"
        )
    assert {"audio/*", "video/*"} < set(opened.value.element.get_attribute("accept").split(","))
    opened.value.set_files(tmp_path / "holiday.mkv")
    wait_for_widget(page, "MST_LoadAudio", "audio", "holiday.mkv")
    assert (server.folder / "input" / "holiday.mkv").read_bytes() == b"a film"
