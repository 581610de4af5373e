"""The HTML report in headless Chromium, as a local file with no network."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import (
    ENGINES,
    HOSTILE,
    among,
    bench_record,
    best,
    front,
    hits_for,
    point,
    save,
    setting,
    sweep,
)
from playwright.sync_api import expect, sync_playwright
from support import annvil

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NO_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}

pytestmark = [
    pytest.mark.release_build,
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=NO_NETWORK)


@pytest.fixture
def show(browser):
    """Opens a record's page, or else r.html. No page may log, throw or ask for anything."""
    problems = []

    def open_page(made_up=None, **device):
        if made_up:
            annvil("report", save(made_up), "--html", "r.html")
        address = Path("r.html").resolve().as_uri()
        page = browser.new_page(offline=True, **device)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert problems == []


def column(page, title):
    place = page.locator("#points th").all_text_contents().index(title) + 1
    return page.locator(f"#points td:nth-child({place})").all_text_contents()


def ranking(made_up, target, load="serial"):
    picks = [best(among(made_up, load=load, engine=engine), target) for engine in ENGINES]
    return sorted(filter(None, picks), key=lambda one: -one["qps"])


def assert_ranks(page, picks):
    expect(page.locator("#ranking li:not(.short) .line")).to_have_text(
        [f"{one['engine']}{one['qps']:,.0f} QPS" for one in picks]
    )


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_it_draws_the_record_and_follows_the_controls(show):
    made_up = sweep()
    page = show(made_up)
    winner, *rest = ranking(made_up, 0.95)
    expect(page.locator("h1")).to_contain_text(f"{winner['engine']} is fastest")
    assert_ranks(page, [winner, *rest])
    for number, engine in enumerate(ENGINES):
        own = among(made_up, engine=engine)
        marks = f"#speed [data-engine='{number}'] .mark"
        expect(page.locator(marks)).to_have_count(len(own))
        expect(page.locator(marks + ":not(.faint)")).to_have_count(len(front(own)))
    perfect = 100 * np.mean(np.array(winner["per_query"]["hits"]) == 10)
    expect(page.locator("#spread li").first).to_contain_text(f"{perfect:g}% perfect")
    expect(page.locator("#build .mark")).to_have_count(2 * len(ENGINES))

    ring = f"#speed [data-engine='{list(ENGINES).index(winner['engine'])}'] .ring"
    page.locator(ring).hover(force=True)
    for part in [winner["engine"], setting(winner), f"{winner['recall']:.4f}"]:
        expect(page.locator("#tooltip")).to_contain_text(part)
    page.mouse.move(0, 0)
    expect(page.locator("#tooltip")).to_be_hidden()

    toggle = page.get_by_role("button", name=winner["engine"], exact=True)
    toggle.click()
    assert_ranks(page, rest)
    expect(page.locator(ring)).to_have_count(0)
    assert winner["engine"] not in column(page, "Engine")
    toggle.click()

    speeds = [f"{qps:,.0f}" for qps in sorted(one["qps"] for one in among(made_up))]
    for expected in [speeds[::-1], speeds]:
        page.get_by_role("button", name="QPS").click()
        assert column(page, "QPS") == expected

    page.get_by_role("radio", name="0.99").check()
    assert_ranks(page, ranking(made_up, 0.99))
    page.get_by_role("combobox").select_option(label="k=10, 4 threads, one query a call")
    assert_ranks(page, ranking(made_up, 0.99, "threads"))


def test_hostile_names_on_a_phone_in_the_dark(show):
    made_up = sweep(HOSTILE)
    made_up["data"]["name"] = made_up["command_line"] = HOSTILE[1]
    made_up["protocol"]["departures"] = made_up["warnings"] = HOSTILE
    made_up["failures"] = [{"engine": name, "kind": "error", "reason": name} for name in HOSTILE]
    for one in made_up["points"]:
        one["search"]["x"] = one["engine"]
    page = show(made_up, color_scheme="dark", **PHONE)
    assert page.locator(".toggle").all_text_contents()[:3] == HOSTILE[:3]
    expect(page.locator("#details")).to_contain_text(HOSTILE[0])
    page.locator("#speed .ring").first.scroll_into_view_if_needed()
    page.locator("#speed .ring").first.tap(force=True)
    expect(page.locator("#tooltip")).to_be_visible()
    assert_fits(page)
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("window.hacked") is None
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")


def test_lone_points_and_missing_figures(show):
    bare = dict.fromkeys(["index_bytes", "peak_rss_bytes", "build_seconds", "latency_ms"])
    paced = point("a", hits_for(1), 100.0, load="rate", rate=100)
    page = show(bench_record([point("a", hits_for(0), 5e6, **bare), paced]))
    expect(page.locator("#speed .mark")).to_have_count(1)
    expect(page.locator("#memory, #build, #latency")).to_have_count(0)
    page.get_by_role("combobox").select_option(index=1)
    expect(page.locator("#latency .mark")).to_have_count(1)
    assert "NaN" not in page.locator("main").inner_html()
    page.locator(".toggle").click()
    expect(page.locator("#nothing")).to_be_visible()


def test_it_says_the_same_without_a_script(show):
    made_up = sweep()
    page = show(made_up, java_script_enabled=False, viewport=PHONE["viewport"])
    assert page.locator("#plain svg").is_visible()
    assert f"{ranking(made_up, 0.99)[0]['qps']:,.0f}" in page.locator("#plain").inner_text()
    assert_fits(page)


def test_an_audit(show, shipped):
    annvil("audit", *shipped.inputs, "--html", "r.html")
    page = show(**PHONE)
    expect(page.locator(".toggle")).to_have_text("usearch (annvil's reader)")
    expect(page.locator("#speed .mark").first).to_be_visible()
    expect(page.locator("#details")).to_contain_text("Recall at the default setting")
    assert_fits(page)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_first_screen_has_the_answer_what_to_do_and_the_plot(show, shipped, scheme):
    annvil("audit", *shipped.inputs, "--html", "r.html")
    for device in ({"viewport": {"width": 1366, "height": 768}}, PHONE):
        page = show(color_scheme=scheme, **device)
        expect(page.locator("h1")).to_contain_text("At its own setting")
        expect(page.locator(".next pre")).to_contain_text("annvil explain index.usearch")
        for part in ("h1", ".next pre", "#speed svg"):
            expect(page.locator(part).first).to_be_in_viewport(ratio=0.5)
        assert_fits(page)


def test_every_kind_has_its_plot_on_the_first_screen(show, record_of_kind):
    page = None
    for kind in sorted(record_of_kind.keys() - {"compare"}):  # which has no page
        # A busy machine makes the longest header, and this way each run sees the same one.
        noisy = Path(record_of_kind[kind].name)
        noisy.write_text(
            re.sub(r'"noisy": *false', '"noisy": true', record_of_kind[kind].read_text())
        )
        annvil("report", noisy, "--html", "r.html", code=int(kind == "check"))
        page = page or show()
        page.reload()
        for size in ({"width": 1366, "height": 768}, PHONE["viewport"]):
            page.set_viewport_size(size)
            plot = page.locator(":is(.bars, #speed .chart, #plain svg):visible").first
            box = plot.bounding_box()
            assert box["y"] + min(box["height"], 200) <= size["height"], kind
            assert box["x"] + box["width"] <= size["width"], kind
        if kind == "check":
            assert_bar_misses_its_floor(page, record_of_kind[kind])


def assert_bar_misses_its_floor(page, path):
    (floor,) = json.loads(path.read_text())["gate"]["floors"]
    expect(page.locator(".bars b")).to_have_text(f"{floor['observed']:.4f}")
    bar, line = (page.locator(f".bars .{part}").bounding_box() for part in ("loss", "limit"))
    assert bar["x"] + bar["width"] < line["x"]
