"""The page, in Chromium."""

import shutil
from contextlib import ExitStack

import pytest

import deciban as db
from deciban.server import create_app, live
from tests.conftest import unavailable
from tests.server.running import running

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b>'


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("Playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("There is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())


@pytest.fixture
def visit(browser):
    """Open a model's page, which must raise no error and fetch nothing from elsewhere."""
    faults = []
    with ExitStack() as stack:

        def open_page(path, token=None, **options):
            url = stack.enter_context(running(create_app(path, token=token)))
            page = stack.enter_context(browser.new_page(**options))
            page.set_default_timeout(120_000)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
            page.on("request", lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent.url))
            page.goto(url)
            return page if token else settled(page)

        yield open_page
    assert not faults


def settled(page):
    page.wait_for_selector("main[aria-busy=false]")
    return page


def shown(page, selector):
    return [" ".join(text.split()) for text in settled(page).locator(selector).all_inner_texts()]


def state(page, variable, name):
    card = page.locator(".card", has=page.get_by_role("button", name=variable, exact=True))
    return card.locator(".state", has=page.get_by_text(name, exact=True))


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_evidence_is_highlighted_as_it_is_typed(visit, spam):
    page = visit(spam)
    page.keyboard.type("😀 CHEAP meds now")
    assert shown(page, ".headline") == ["spam 85.7%"]
    assert shown(page, "mark.for") == ["CHEAP", "meds"]
    page.keyboard.type(" notes")
    assert shown(page, "mark.against") == ["notes"]
    assert shown(page, ".total") == ["Odds of 3 to 1 +4.8 db"]
    page.get_by_role("button", name="Clear").click()
    assert shown(page, "mark, .headline") == []


def test_a_row_on_a_dark_phone(visit, tickets):
    page = visit(tickets, **PHONE)
    row = {
        "subject": "my parcel was charged",
        "channel": "email",
        "amount": "42.5",
        "created": "2025-03-04T10:30",
    }
    for name, cell in row.items():
        page.get_by_label(name, exact=True).fill(cell)
    belief = db.Classifier.load(tickets).explain(row)
    assert shown(page, ".headline") == [f"{belief.most_probable} {max(belief.values()):.1%}"]
    last = min(belief, key=belief.get)
    page.get_by_label("compared with").select_option(last)
    assert shown(page, ".total .figure") == [f"{belief.explain(against=last).decibans:+.1f} db"]
    assert fits_the_screen(page)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 25)"


def test_a_network_by_keyboard(visit, examples):
    page = visit(examples / "dentist.yaml")
    assert shown(page, ".tests .name") == ["catch", "toothache"]
    page.get_by_role("searchbox").focus()
    page.keyboard.type("tooth\n")
    page.keyboard.press("Enter")
    assert shown(page, ".target .state") == ["yes 60.0%", "no 40.0%"]
    assert shown(page, ".tests .name") == ["catch"]
    page.locator(".tests button").press("Enter")
    for key in ["ArrowDown", "ArrowUp", "Space"]:
        page.keyboard.press(key)
    assert shown(page, ".target .state") == ["yes 87.1%", "no 12.9%"]
    assert shown(page, ".weights .row") == ["toothache=yes +7.8 db", "catch=yes +6.5 db", "prior −6.0 db"]
    page.keyboard.press("Space")
    assert shown(page, ".chips button") == ["toothache = yes ×"]


def test_an_impossible_finding_is_explained_and_not_kept(visit, examples):
    page = visit(examples / "car.yaml")
    state(page, "fuel", "empty").click()
    state(settled(page), "starts", "yes").click()
    assert "fuel=empty and starts=yes" in shown(page, ".problem")[0]
    state(page, "lights", "dim").click()
    assert shown(page, ".chips button") == ["fuel = empty ×", "lights = dim ×"]
    assert shown(page, ".problem") == [""]


def test_alarm_is_legible_on_a_desk_and_on_a_phone(visit, data):
    path = data / "networks" / "alarm.bif.gz"
    page = visit(path, viewport={"width": 1366, "height": 768})
    state(page, "BP", "LOW").click()
    marginals = db.Network.load(path).query(given={"BP": "LOW"}).marginals
    assert shown(page, ".target .state")[0] == f"TRUE {marginals['HYPOVOLEMIA']['TRUE']:.1%}"
    assert page.locator(".canvas g").count() == 46
    assert state(page, "BP", "LOW").bounding_box()["height"] >= 15
    page.set_viewport_size(PHONE["viewport"])
    page.reload()
    state(settled(page), "BP", "LOW").click()
    assert len(shown(page, ".list .card")) == 37 and fits_the_screen(page)


def test_markup_stays_text(visit, tmp_path):
    rows = [{MARKUP: MARKUP, "note": f"{MARKUP} one"}, {MARKUP: "plain", "note": "two words"}] * 3
    model = db.Classifier(kind="multinomial", roles={MARKUP: "category", "note": "text"})
    model.fit(rows, [MARKUP, "__proto__"] * 3).save(tmp_path / "<i>.deciban")
    page = visit(tmp_path / "<i>.deciban")
    page.keyboard.insert_text(MARKUP)
    assert shown(page, ".headline strong, .copy, .category label") == [MARKUP] * 3
    assert not page.locator("main img, b, i").count()

    variables = {MARKUP: {"probabilities": {MARKUP: 0.3, "__proto__": 0.7}}}
    db.Network(variables).save(tmp_path / "markup.yaml")
    page = visit(tmp_path / "markup.yaml")
    assert shown(page, ".state") == [f"{MARKUP} 30.0%", "__proto__ 70.0%"]
    page.locator(".state").first.click()
    assert shown(page, ".chips button") == [f"{MARKUP} = {MARKUP} ×"]
    assert not page.locator("main img, b").count()


def test_the_token_is_asked_for_and_a_new_model_is_followed(visit, spam, monkeypatch):
    monkeypatch.setattr(live, "SETTLE_SECONDS", 0)
    page = visit(spam, token="right")
    page.get_by_label("token").fill("wrong")
    page.keyboard.press("Enter")
    page.get_by_text("not accepted").wait_for()
    page.keyboard.type("right\n")
    settled(page).keyboard.type("cheap meds now")
    assert shown(page, ".headline") == ["spam 85.7%"]
    db.Classifier(kind="multinomial").fit(["cheap meds", "meeting"], ["offer", "work"]).save(spam)
    page.locator(".headline", has_text="offer").wait_for()
    assert page.locator("textarea").input_value() == "cheap meds now"
