"""Using the dashboard in a browser, as a person would."""

from urllib.parse import urldefrag

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.running import KEY, accept_and_drain
from tests.support.samples import report

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 380, "height": 800}
# A name that would run a script, or break a URL, if the dashboard did not escape it.
MARKUP = "<img src=x onerror=alert(1)>/?#"
# These run on the page's own timers, so a busy machine cannot stretch their gaps past the page's pauses.
CLICK_TWICE = """async ([x, y, apartMs]) => {
    document.elementFromPoint(x, y).click();
    await new Promise((resolve) => setTimeout(resolve, apartMs));
    document.elementFromPoint(x, y).click();
}"""
PRESS_KEYS = """async ([keys, apartMs]) => {
    for (const key of keys) {
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        await new Promise((resolve) => setTimeout(resolve, apartMs));
    }
}"""


def push(store, *reports):
    accept_and_drain(store, reports)


def trip(vehicle, start_s=0):
    """Return the two reports of a vehicle that drives from north to south."""
    return report(vehicle, "north", start_s), report(vehicle, "south", start_s + 40)


def replace_tables(site_file, tables):
    """Keep only the site's name, which holds its data apart from other tests'."""
    name_line, *_ = site_file.read_text().splitlines()
    site_file.write_text(f"{name_line}\n{tables}")
    return site_file


def add_markup_camera(site_file):
    """Add a third camera, whose name is markup, to the usual site."""
    camera = f'[[cameras]]\nid = "{MARKUP}"\nsource = "rtsp://unused/"\n'
    link = f'[[links]]\nfrom = "south"\nto = "{MARKUP}"\ntravel_time_s = [1, 99]'
    site_file.write_text(site_file.read_text() + camera + link)


def sign_in(page, key=KEY):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation")).to_be_visible()


def wait_until_loaded(page):
    expect(page.locator(".loading, [aria-busy=true]")).to_have_count(0)


def open_view(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    wait_until_loaded(page)


def open_address(page, address):
    page.goto(f"{urldefrag(page.url).url}#{address}")


def cells(page, row_name):
    return page.get_by_role("row", name=row_name).first.get_by_role("cell")


def tile(page, label):
    return page.locator(".tile", has_text=label)


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value.path().read_bytes()


def add_latency(page, latency_ms):
    """Delay each of the page's requests, as a distant service would."""
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    conditions = {"offline": False, "latency": latency_ms, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", conditions)


def click_twice(page, button, apart_ms=400):
    """Click a button, and then whatever is in its place."""
    expect(button).to_be_enabled()
    button.scroll_into_view_if_needed()
    area = button.bounding_box()
    page.evaluate(CLICK_TWICE, [area["x"] + area["width"] / 2, area["y"] + area["height"] / 2, apart_ms])


def press_quickly(page, keys, apart_ms=100):
    page.evaluate(PRESS_KEYS, [list(keys), apart_ms])


def console_errors(page):
    """Return a list that fills with the page's uncaught errors, and those in its console."""
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda one: one.type == "error" and errors.append(f"{one.text} {one.location['url']}"))
    return errors


def assert_screen_is_sound(page):
    """Check that the screen shows no error, fits the window, and has no serious finding of axe-core."""
    wait_until_loaded(page)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url
    violations = Axe().run(page).response["violations"]
    findings = [
        (one["id"], one["nodes"][0]["html"], one["nodes"][0]["failureSummary"])
        for one in violations
        if one["impact"] in ("serious", "critical")
    ]
    assert not findings, f"{page.url}: {findings}"


def visit_every_screen(page, check):
    """Open each view of the menu, and those that only a click in another view leads to."""
    for name in page.get_by_role("navigation").get_by_role("link").all_inner_texts():
        open_view(page, name)
        check(page)

    def follow(element, title):
        element.first.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(title)

    open_view(page, "Network")
    follow(page.locator("[href^='#link?']"), "Link")
    check(page)
    open_view(page, "Live")
    follow(page.locator(".feed > a"), "Match")
    expect(page.locator(".patches")).to_be_visible()
    check(page)
    for link, title in (
        ("Journey", "Journeys"),
        ("Find similar", "Search"),
        ("Watch this vehicle", "Watchlist"),
    ):
        follow(page.locator("main").get_by_role("link", name=link), title)
        check(page)
    open_view(page, "Accuracy")
    follow(page.get_by_role("button", name="Draw a sample"), "Review")
    expect(page.locator(".judging")).to_be_visible()
    check(page)
