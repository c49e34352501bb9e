"""Both widget notebooks, in real JupyterLab in headless Chromium."""

import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import stg
from stg.annotate.project import Project
from tests.helpers import DEMO, free_port, wait_for_port

pytestmark = pytest.mark.slow
TEXT = "=<img src=x> costs $x$"
QUIET = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """(its folder, a function that runs a notebook and returns the page)."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    root, port, token = tmp_path_factory.mktemp("lab"), free_port(), secrets.token_hex()
    shutil.copytree(Path(stg.__file__).parents[1] / "notebooks", root / "notebooks")
    options = {
        "ServerApp.port": port,
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.root_dir": root,
        "LabApp.expose_app_in_browser": True,
        "LabApp.news_url": None,
        "LabApp.extension_manager": "readonly",
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    env = os.environ | {"JUPYTER_CONFIG_DIR": str(root / ".config"), "JUPYTER_TOKEN": token}
    settings = root / ".config/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    server = subprocess.Popen(command + [f"--{k}={x}" for k, x in options.items()], env=env)
    try:
        wait_for_port(port, server)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET
            )

            def run(name):
                page = browser.new_page(viewport={"width": 1500, "height": 1500})
                page.goto(f"http://127.0.0.1:{port}/doc/tree/notebooks/{name}.ipynb?token={token}")
                page.wait_for_function(
                    "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
                    "?.kernel?.status == 'idle'",
                    timeout=90_000,
                )
                page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
                expect(page.locator(".stg-stage img").first).to_be_visible()
                return page

            yield root, run
    finally:
        server.terminate()
        server.wait()


def demo_video():
    return stg.load_dataset(DEMO, "stvg").test[0].query.clip.path


def drag(page, target, start, end):
    """Between two points, given as shares of the element."""
    target.scroll_into_view_if_needed()
    area = target.bounding_box()
    for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"], steps=5)
        act()


def test_the_explorer_filters_scrubs_and_saves(lab):
    root, run = lab
    stg.run(DEMO, "stvg", "prior", out=root / "runs/blind")
    page = run("explore")
    expect(page.locator(".stg-scores td").nth(2)).to_have_text("20")
    page.get_by_label("domain").select_option(label="sports")
    expect(page.locator(".stg-scores td").nth(2)).to_have_text("4")
    expect(page.locator(".stg-query")).to_contain_text("player")
    picture = page.locator(".stg-stage img")
    before = picture.screenshot()
    slider = page.locator(".noUi-target").last
    slider.scroll_into_view_if_needed()
    slider.locator(".noUi-handle").hover()
    page.mouse.down()
    page.mouse.move(0, slider.bounding_box()["y"], steps=20)
    page.mouse.up()
    expect(page.locator(".stg-now")).to_have_text("0.00 s")
    assert picture.count() == 1 and picture.screenshot() != before
    for button, name in (("Save figure", "view-1.png"), ("Save clip", "view-2.mp4")):
        page.get_by_role("button", name=button).click()
        expect(page.get_by_text(name)).to_be_visible()
        assert (root / "runs/saved" / name).stat().st_size
    page.screenshot(path=root / "explore.png")


def test_the_annotator_saves_what_is_drawn_and_tracks_it(lab):
    root, run = lab
    (root / "data/lab/videos").mkdir(parents=True)
    shutil.copy(demo_video(), root / "data/lab/videos/a.mp4")
    project, page = Project(root / "data/lab/dataset.jsonl"), run("annotate")
    for name, text in (("query", TEXT), ("end (s)", "0.5"), ("reviewer", "first")):
        page.get_by_label(name, exact=True).fill(text)
        page.keyboard.press("Tab")
    page.get_by_role("button", name="Add event").click()
    expect(page.locator(".stg-query").first).to_have_text(TEXT)
    drag(page, page.locator(".stg-stage img").first, (0.25, 0.25), (0.5, 0.75))
    expect(page.get_by_text("semi-automatic · model-labelled")).to_be_visible()
    drawn, tracked = project.rows()["a-1"]["boxes"]
    assert drawn["xyxy"] == pytest.approx([96, 64, 192, 192], abs=1.5)
    assert (tracked["time_s"], tracked["tracked"]) == (pytest.approx(0.5, abs=0.1), True)
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("approved by first")).to_be_visible()
    page.screenshot(path=root / "annotate.png")
    page.get_by_role("button", name="Undo").first.click()
    expect(page.get_by_text("Undone.")).to_be_visible()
    assert project.rows()["a-1"]["label_status"] == "model-labelled"

    drag(page, page.locator(".stg-stage img").last, (0.1, 0.1), (0.4, 0.9))
    expect(page.get_by_text("1 of 15 answered")).to_be_visible()
    assert list(stg.load_run(root / "runs/human/pgr").predictions) == ["demo_pgr_1"]
