"""The MLflow UI and the report, in headless Chromium."""

import os
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

import raysearch
from tests.support.running import finish, small_search, start
from tests.support.servers import free_port, program

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE)
        yield browser.new_page(viewport={"width": 1500, "height": 900})
        browser.close()


def test_both_kinds_of_search_in_the_ui_and_the_report(page, tiny):
    results = [small_search(kind, tiny) for kind in ("ccs", "reader")]
    for result in results:
        page.goto(raysearch.report(result.name).as_uri())
        expect(page.locator(".lead")).to_contain_text(f"Trial {result.best['number']} won")
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") >= 4

    server = start("ui", "--port", free_port())
    try:
        address = server.stdout.readline().strip()
        base = address.partition("/#/")[0]
        assert f"/experiments/{results[-1].store.attributes['mlflow']['experiment']}/runs?" in address
        for result, picture in zip(results, ("by-layer.png", "attention.png"), strict=True):
            ids, rows = result.store.attributes["mlflow"], result.trial_rows()
            experiment = f"{base}/#/experiments/{ids['experiment']}"
            page.goto("about:blank")
            page.goto(f"{experiment}/runs?{address.partition('?')[2]}")
            expect(page.get_by_role("grid").get_by_role("link", name=result.name, exact=True)).to_be_visible()
            expect(page.get_by_role("columnheader", name=result.objectives[0].metric).first).to_be_visible()
            page.get_by_role("gridcell").locator("button[data-component-id*=runnamecell]").click()
            expect(page.get_by_role("link", name="trial 2", exact=True)).to_be_visible()

            page.goto(f"{experiment}/runs?searchFilter=tags.state%3D'complete'")
            page.reload()
            shown = 1 + sum(row["state"] == "complete" for row in rows)  # the UI adds their parent
            expect(page.get_by_text(f"{shown} matching runs")).to_be_visible()

            compared = ",".join(f'"{row["mlflow_run_id"]}"' for row in rows[:3])
            page.goto(f'{base}/#/compare-runs?runs=[{compared}]&experiments=["{ids["experiment"]}"]')
            expect(page.get_by_text("Comparing 3 Runs")).to_be_visible()
            expect(page.locator(".parcoords .y-axis").first).to_be_attached()

            page.goto(f"{experiment}/runs/{rows[0]['mlflow_run_id']}/model-metrics")
            expect(page.locator(".js-plotly-plot").first).to_be_visible()
            page.goto(f"{experiment}/runs/{ids['run']}/artifacts/winner/test/{picture}")
            expect(page.locator("img[src^='data:']:visible, img[src^='blob:']:visible").last).to_be_visible()
    finally:
        os.kill(server.pid, signal.SIGTERM)
        finish(server, 143)
