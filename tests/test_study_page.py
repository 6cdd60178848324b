"""The participants' page of a study, in a browser."""

import io
import shutil

import numpy as np
import pytest
from comfy_server import needs_browser, until
from PIL import Image
from small_study import MARKUP, SYSTEMS, save_table, save_tables, serving

from mst_core.study.create import create_study
from mst_core.study.store import Study

pytestmark = needs_browser
SCALES = """
version: 1
title: Scales
result: picture
show: []
questions:
  - {name: ten, ask: How good, kind: slider, scale: [0, 10]}
  - {name: signed, ask: How warm, kind: slider, scale: [-5, 5], step: 0.5}
  - {name: short, ask: How bright, kind: likert, scale: [1, 10], ends: [dark, light]}
  - {name: long, ask: How near, kind: likert, scale: [-10, 10], ends: [far, near]}
"""


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return save_tables(tmp_path_factory.mktemp("results"))


@pytest.fixture(scope="module")
def made(tables, tmp_path_factory):
    return create_study(tables[0], tmp_path_factory.mktemp("study"), trials=6, seed=0)


@pytest.fixture
def study(made, tmp_path):
    return Study(shutil.copytree(made.folder, tmp_path / "study"))


@pytest.fixture(scope="module")
def served(made, tables, tmp_path_factory):
    """A running study of sounds and one of scales, each with its address."""
    folder = tmp_path_factory.mktemp("served")
    (folder / "scales.yaml").write_text(SCALES)
    sounds = Study(shutil.copytree(made.folder, folder / "sounds"))
    scales = create_study(tables[1], folder / "scales", folder / "scales.yaml", participants=1)
    with serving(sounds) as (_, one), serving(scales) as (_, other):
        yield {"sounds": (sounds, one), "scales": (scales, other)}


@pytest.fixture
def phone(browser, served):
    """Opens a new participant's welcome on a phone. Returns it, and a reader of what they saved."""
    pages = []

    def open_study(name):
        study, url = served[name]
        (participant,) = study.add_participants(1)
        pages.append(opened(browser, participant.link(url), has_touch=True, is_mobile=True))
        own = participant.number
        return pages[-1], lambda: [
            rating.value for rating in study.ratings() if rating.rater == own
        ]

    yield open_study
    for page in pages:
        page.close()


def start(page):
    page.get_by_role("button", name="Start").tap()
    page.get_by_role("slider").first.wait_for()


def listen(page):
    for sound in page.locator("audio").all():
        sound.evaluate("sound => sound.play()")


def readings(page):
    return page.locator(".reading").all_inner_texts()


def point(slider, share):
    """Where on the screen that share of a slider is, once it has been scrolled to."""
    slider.evaluate("slider => slider.scrollIntoView({ block: 'center' })")
    box = slider.bounding_box()
    return box["x"] + 14 + share * (box["width"] - 28), box["y"] + box["height"] / 2


def swipe(page, x, y, right, down):
    """With real touch events. The finger rests before it lifts, so the page does not glide on."""
    screen = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 10]):
        finger = {"x": x + right * step / 10, "y": y + down * step / 10}
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    page.wait_for_timeout(150)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def is_in_view(element):
    box = element.bounding_box()
    return 0 <= box["y"] <= box["y"] + box["height"] <= 700


def opened(browser, link, **options):
    page = browser.new_page(viewport={"width": 340, "height": 700}, **options)
    page.set_default_timeout(60_000)
    page.goto(link)
    return page


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= 340")


def test_a_participant_rates_by_keyboard_through_an_outage_and_carries_on(browser, study):
    def tab_to(selector):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        raise AssertionError(f"Tab does not reach {selector}")

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    def play():
        keys("Space")
        until(lambda: page.evaluate("document.activeElement.currentTime > 0"), 60)

    token, seen = study.participants()[1].token, []
    with serving(study) as (_, url):
        page = opened(browser, f"{url}/#{token}")
        page.on("request", lambda sent: seen.append(sent.url + sent.headers.get("referer", "")))
        page.get_by_role("button", name="Start").wait_for()
        keys("Tab", "Enter")
        page.get_by_text("1 of 12: words and a picture").wait_for()
        assert page.locator(".words").inner_text() == MARKUP
        assert (page.locator("img").count(), page.title()) == (1, "Listening test")
        assert not any(system in page.content() for system in SYSTEMS)
        page.get_by_role("button").press("Enter")
        page.get_by_text('Play "Source" first.').wait_for()
        play()
        tab_to("[aria-label=Result]")
        play()
        tab_to("[type=range]")
        keys("ArrowRight", "Tab", "7", "1", "0", "Tab", "Tab", "Enter")  # past the third slider
        page.get_by_text("Still to answer: Melodic consistency.").wait_for()
        assert fits(page)
    assert not study.ratings()
    page.get_by_role("slider", name="Melodic consistency").click()  # on the thumb, where it rests
    page.context.set_offline(True)
    page.get_by_role("button").click()
    page.get_by_text("Not saved yet.").wait_for()
    with serving(study, url.rpartition(":")[2]):
        page.context.set_offline(False)
        page.get_by_role("button").dblclick()
        page.get_by_text("2 of 12").wait_for()
        assert page.get_by_text("not rated").count() == 3
        page.reload()
        page.get_by_text("You have answered 1 of 12.").wait_for()
        page.goto(f"{url}/#{token[:-1]}")
        page.get_by_text("This link is not valid.").wait_for()
    assert [(rating.rater, rating.value) for rating in study.ratings()] == [(2, 6), (2, 10), (2, 5)]
    assert not any(token in address.partition("#")[0] for address in seen)


def test_a_participant_chooses_between_pictures_on_a_phone(browser, tables, tmp_path):
    rows = [["x", system, "", "a field", "", "", f"{system}.{kind}"] for system, kind in
            (("flowedit", "png"), ("sdedit", "jpg"))]  # fmt: skip
    table = save_table(tables[0].with_name("pair.csv"), rows)
    study = create_study(table, tmp_path, "preferences", participants=1)
    with serving(study) as (_, url):
        page = opened(browser, study.participants()[0].link(url), has_touch=True, is_mobile=True)
        page.get_by_role("button", name="Start").tap()
        for axis, choice in {"Emotion": "A", "Content": "B", "Creativity": "No preference"}.items():
            page.get_by_role("group", name=axis).get_by_label(choice, exact=True).tap()
        left = page.get_by_alt_text("A", exact=True).screenshot()
        assert fits(page)
        page.get_by_role("button", name="Save and finish").tap()
        page.get_by_text("Thank you").wait_for()
    is_red = Image.open(io.BytesIO(left)).getpixel((50, 50))[0] > 128
    ratings = study.ratings()
    assert ratings[0].system == ("flowedit" if is_red else "sdedit")
    assert [rating.value for rating in ratings] == [1, 0, 0.5]


def test_a_swipe_that_starts_on_a_slider_scrolls_and_rates_nothing(phone):
    page, saved = phone("sounds")
    start(page)
    first, second, third = page.get_by_role("slider").all()
    page.touchscreen.tap(*point(first, 0.8))
    swipe(page, *point(second, 0.5), -81, 3)
    assert readings(page) == ["8", "2", "not rated"]
    for slider, share in ((first, 0.1), (first, 0.8), (second, 0.9), (third, 0.3), (third, 0.5)):
        x, y = point(slider, share)
        before = page.evaluate("scrollY")
        swipe(page, x, y, 25, 110)
        assert page.evaluate("scrollY") < before
        assert readings(page) == ["8", "2", "not rated"]
    page.touchscreen.tap(*point(third, 0.5))
    page.touchscreen.tap(*point(first, 0.3))
    listen(page)
    page.get_by_role("button", name="Save").tap()
    page.get_by_text("2 of 12").wait_for()
    assert saved() == [3, 2, 5]


def test_the_form_is_locked_while_it_is_saved_and_open_again_if_that_fails(phone):
    page, saved = phone("sounds")
    start(page)
    listen(page)
    sliders, held = page.get_by_role("slider").all(), []
    for slider in sliders:
        slider.press("4")
    page.route("**/api/trials/1", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Save").tap()
    page.get_by_role("button", name="Saving").wait_for()
    assert all(slider.is_disabled() for slider in sliders)
    page.touchscreen.tap(*point(sliders[0], 1))
    swipe(page, *point(sliders[1], 0.4), 100, 0)
    assert readings(page) == ["4"] * 3
    held[0].abort()
    page.get_by_text("Not saved yet.").wait_for()
    assert is_in_view(page.get_by_role("alert"))
    page.touchscreen.tap(*point(sliders[0], 1))
    page.get_by_role("button", name="Save").tap()
    page.get_by_text("2 of 12").wait_for()
    assert saved() == [10, 4, 4]


def test_a_typed_number_is_the_rating(phone):
    page, saved = phone("scales")
    start(page)
    ten, signed = page.get_by_role("slider").all()
    for slider, typed, reading in (
        (ten, "10", "10"),
        (signed, "-2", "-2"),
        (ten, "3.5", "3.5 is not on the scale"),
        (signed, "3.5", "3.5"),
        (ten, "-2", "-2 is not on the scale"),
        (signed, "-0,5", "-0.5"),
    ):
        slider.press_sequentially(typed)
        assert readings(page)[slider is signed] == reading
    for scale in page.locator(".scale").all():
        scale.get_by_label("7", exact=True).tap()
    page.get_by_role("button", name="Save").tap()
    page.get_by_text("Still to answer: ten.").wait_for()
    ten.press("1")
    page.wait_for_timeout(1100)
    ten.press("0")
    ten.press("Enter")
    page.get_by_text("2 of 12").wait_for()
    assert saved() == [0, -0.5, 7, 7]


def test_a_stalled_download_offers_a_way_on(phone):
    page, _ = phone("sounds")
    page.clock.install()
    page.route("**/api/trials/1/first", lambda route: None, times=1)
    with page.expect_request("**/api/trials/1/first"):
        page.get_by_role("button", name="Start").tap()
    page.clock.run_for(6_000)
    page.get_by_text("This is slow.").wait_for()
    page.clock.run_for(20_000)
    page.get_by_text("The connection has stalled.").wait_for()
    page.get_by_role("button", name="Try again").tap()
    page.get_by_text("1 of 12").wait_for()


def test_the_reason_for_a_refused_save_is_in_view_with_what_is_missing(phone):
    page, _ = phone("sounds")
    start(page)
    for missing, said in (("audio", 'Play "Source" first.'), ("fieldset", "Still to answer")):
        page.get_by_role("button", name="Save").tap()
        assert page.get_by_role("alert").inner_text().startswith(said)
        assert is_in_view(page.get_by_role("alert"))
        assert is_in_view(page.locator(missing).first)
        listen(page)


def test_each_end_of_a_scale_stands_by_its_label_on_a_phone(phone):
    page, _ = phone("scales")
    start(page)
    short, long = (
        np.array([[*label.bounding_box().values()] for label in scale.locator("label").all()])
        for scale in page.locator(".scale").all()
    )
    assert len(set(short[:, 1])) == len(set(long[:, 0])) == 1  # one row, and one column
    assert min(short[:, 2:].min(), long[:, 2:].min()) >= 24
    dark, light, far, near = (label.bounding_box() for label in page.locator(".scale > span").all())
    assert dark["x"] == pytest.approx(short[0, 0], abs=1)
    assert light["x"] + light["width"] == pytest.approx(short[-1, 0] + short[-1, 2], abs=1)
    assert far["y"] < long[0, 1] < long[-1, 1] < near["y"]
    assert fits(page)


def test_a_portrait_is_shown_as_large_as_its_landscape_rival(browser, tmp_path):
    sizes = {"wide": (640, 360), "tall": (270, 480)}
    for name, size in sizes.items():
        Image.new("RGB", size, "red").save(tmp_path / f"{name}.png")
    rows = [["x", name, "", "a field", "", "", f"{name}.png"] for name in sizes]
    study = create_study(save_table(tmp_path / "t.csv", rows), tmp_path / "s", "preferences")
    with serving(study) as (_, url):
        page = opened(browser, study.participants()[0].link(url), has_touch=True, is_mobile=True)
        page.get_by_role("button", name="Start").tap()
        shots = [page.get_by_alt_text(name, exact=True).screenshot() for name in "AB"]
    one, other = ((np.array(Image.open(io.BytesIO(shot)))[..., 1] < 60).sum() for shot in shots)
    assert one == pytest.approx(other, rel=0.05)
    assert one > 10_000
