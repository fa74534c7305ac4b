"""The page in headless Chromium, copied away from the rest of its folder."""

import csv
import shutil
from urllib.parse import unquote

import pytest

from tests.report.folders import HOSTILE

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def open_page(browser, tmp_path):
    """Fails a test during which the page logs, raises, opens a dialog or requests anything but itself."""
    page, events, path = browser.new_page(viewport={"width": 1366, "height": 768}), [], tmp_path / "index.html"
    for event in ("console", "pageerror", "request"):
        page.on(event, lambda detail: events.append(getattr(detail, "url", detail)))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))

    page.set_default_timeout(15_000)

    def opened(report):
        page.goto(shutil.copyfile(report / "index.html", path).as_uri(), timeout=120_000)
        return page

    yield opened
    page.close()
    assert {str(event).partition("#")[0] for event in events} == {path.as_uri()}


@pytest.fixture
def page(open_page, varied_report):
    return open_page(varied_report)


def column(table, title):
    titles = table.locator("th").all_text_contents()
    return table.locator(f"td:nth-child({titles.index(title) + 1})").all_text_contents()


def runs(page, title):
    return column(page.locator("#run-table"), title)


def filters(page):
    return page.evaluate("Object.fromEntries([...new FormData(filterForm)].filter(([, value]) => value))")


def downloaded(page, selector):
    with page.expect_download() as download:
        page.locator(selector).first.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")


def test_the_page_is_whole_and_names_stay_text(open_page, hostile_report):
    page = open_page(hostile_report)
    assert page.locator("figure").count() > 15
    assert page.locator(".dataset > summary").all_text_contents() == HOSTILE
    assert set(column(page.locator("#ranking table").last, "Solver")) == set(HOSTILE)
    assert HOSTILE[0] in page.inner_text("#failures")
    assert page.locator("script").count() == 4
    links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => '#' + element.id)")
    assert len(set(ids)) == len(ids)
    assert [link for link in links if link not in ids and not (hostile_report / unquote(link)).is_file()] == []
    page.select_option("select[name=dataset]", "=1+1")
    rows = csv.DictReader(downloaded(page, "#export")[1].decode().splitlines())
    assert {(row["dataset"], row["solver"].removeprefix("'")) for row in rows} == {("'=1+1", s) for s in HOSTILE}
    page.set_viewport_size({"width": 390, "height": 800})
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_first_screen_has_the_answers(page):
    for text in ("primal-dual gap", "own is svmbench's own", "own ranks first", "Do the kernels differ?"):
        assert page.get_by_text(text).locator("visible=true").first.bounding_box()["y"] < 400
    assert "peer, which solves all 48 problems and takes 2.0× as long" in page.inner_text("#ranking")
    assert "We measured own" in page.text_content("#methods-paragraph")
    assert "@misc{svmbench" in page.text_content("#method pre")


def test_one_control_switches_the_target_everywhere(page):
    page.click("#time summary:visible >> text=Table of times")
    assert "timeout" in page.inner_text("#time table:visible")
    page.check("#switch input[value='1e-2']")
    assert page.inner_text(".verdict:visible").startswith("At gap 1e-2")
    assert "timeout" not in page.inner_text("#time table:visible")
    assert "At gap 1e-2: No run failed." in page.inner_text("#failures")
    assert set(runs(page, "Target")) == {"1e-2"}
    unfold(page)
    for figures in ("[data-target]", "figure[data-target], figure [data-target]"):
        assert set(
            page.locator(figures).locator("visible=true").evaluate_all("all => all.map(e => e.dataset.target)")
        ) == {"1e-2"}


def test_tables_sort_by_value_with_words_last(page):
    assert page.locator("th").count() == page.locator("th > button").count()
    page.click("#time summary:visible >> text=Table of times")
    table = page.locator("#time table:visible")
    for descending in (False, True):
        table.locator("button:text-is('slow')").click()
        cells = column(table, "slow")
        times = [float(c.strip("≤ ").split()[0]) / (1000 if "ms" in c else 1) for c in cells[:-6]]
        assert times == sorted(times, reverse=descending)
        assert min(times) < 1 < max(times)
        assert set(cells[-6:]) == {"timeout", "error"}
    table.locator("button:text-is('Dataset')").click()
    assert column(table, "Dataset") == sorted(column(table, "Dataset"))


def test_runs_are_filtered_sorted_and_exported(page):
    assert page.inner_text("#run-count") == "Showing 15 of 270 matching runs."
    page.click("#more")
    assert len(runs(page, "Dataset")) == 270
    page.select_option("select[name=solver]", "slow")
    page.select_option("select[name=status]", "solved")
    for _ in ("ascending", "descending"):
        page.click("#run-table button:text-is('Time')")
    assert runs(page, "Time")[0] == "≤ 23.6 s"
    assert "only bound a time" in page.inner_text("#run-marks")
    rows = list(csv.DictReader(downloaded(page, "#export")[1].decode().splitlines()))
    assert len(rows) == 36
    assert {(row["solver"], row["status"], row["target_gap"]) for row in rows} == {("slow", "solved", "1e-06")}
    assert (float(rows[0]["seconds"]), rows[0]["seconds_is_bound"]) == (pytest.approx(0.003 * 3**7 * 3 * 1.2), "True")


def test_each_failure_links_to_just_its_runs_and_back_undoes_that(page):
    page.select_option("select[name=kernel]", "rbf")
    links = page.locator("#failures a[data-filters]:visible").all()
    assert len(links) == 3
    for link in links:
        count = link.inner_text()
        link.click()
        assert page.inner_text("#run-count") == f"Showing {count} of {count} matching runs."
        assert 0 < page.locator("#filters").bounding_box()["y"] < 400
        page.go_back()
        assert filters(page) == {"kernel": "rbf", "target_gap": "1e-6"}
        assert set(runs(page, "Kernel")) == {"rbf"}


def test_after_leaving_and_coming_back_the_filters_match_the_table(page):
    page.check("#switch input[value='1e-2']")
    page.click("nav >> text=All runs")
    page.select_option("select[name=solver]", "peer")
    page.goto("about:blank")
    page.go_back()
    assert filters(page) == {"solver": "peer", "target_gap": "1e-2"}
    assert (set(runs(page, "Solver")), set(runs(page, "Target"))) == ({"peer"}, {"1e-2"})
    assert page.is_checked("#switch input[value='1e-2']")


@pytest.mark.parametrize("name", ["tables/ranking-1e-6.tex", "figures/critical-difference.pdf", "figures/ranking.svg"])
def test_links_download_their_file_without_the_folder(page, varied_report, name):
    unfold(page)
    assert downloaded(page, f"a[href='{name}']") == (name.partition("/")[2], (varied_report / name).read_bytes())


def test_on_a_phone_nothing_sticks_out_and_row_labels_stay_in_view(page):
    page.set_viewport_size({"width": 390, "height": 800})
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for table in ("#time table:visible", "#run-table"):
        row = page.locator(table).first.locator("tbody tr").first
        row.locator("td").last.scroll_into_view_if_needed()
        first, second = (label.bounding_box() for label in row.locator(".label").all()[:2])
        assert row.bounding_box()["x"] < -100
        assert 0 <= first["x"] < 20 and second["x"] == pytest.approx(first["x"] + first["width"], abs=1)
        assert second["x"] + second["width"] < 260
    panels = [panel.bounding_box() for panel in page.locator("figure .panel:visible").all()]
    assert panels and all(box["x"] >= 0 and box["x"] + box["width"] <= 390 for box in panels)


def test_print_unfolds_everything_and_fits_the_paper(page):
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 688
