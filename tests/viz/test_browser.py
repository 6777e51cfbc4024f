"""The app in headless Chromium, as a user meets it. Any console error or outside request fails a test."""

import json
import math
import re
from pathlib import Path

import pytest
from browsing import TILES, Tab, expect, free_port, own_app, served
from samples import GARDEN, MARKUP, file_request

import llmabm
from llmabm.models.burglary import Burglary
from llmabm.models.lockdown import Lockdown
from llmabm.world.maps.storage import write_town

ROOT = Path(__file__).parents[2]


def inspect_an_agent(tab, numbers):
    number = next(number for number in numbers if tab.click_map("agent", number))
    tab.shows(".la-agent h2", f" {number}")
    return number


def approve_an_edit(tab):
    tab.open("Requests")
    tab.page.locator(".la-request").click()
    tab.shows(".la-trial", "8.5")
    editor = tab.page.get_by_label("Draft")
    editor.fill(GARDEN.replace("flowers + 1", "weeds + 1"))
    tab.shows(".la-verdict", "weeds")
    expect(tab.page.get_by_role("button", name="Approve")).to_be_disabled()
    editor.fill(GARDEN.replace("flowers + 1", "flowers + 2"))
    tab.shows(".la-verdict", "passes its checks")
    tab.click("Approve")
    tab.shows(".la-effect", "at the next step")
    tab.steps(1)
    tab.shows(".la-effect", "In force since")
    expect(tab.page.locator(".la-key")).to_contain_text("garden")
    tab.open("Inspect")
    expect(tab.page.locator(".la-agent .la-state")).to_contain_text(re.compile(r"flowers\s*2"))


def test_lockdown_on_the_real_model_in_two_tabs(browser, tmp_path, small_model, home):
    town = llmabm.load_town("kotka")
    places = town.places.assign(name=MARKUP)
    write_town(llmabm.Town(MARKUP, town.crs, places, town.street_table, MARKUP), tmp_path / "town")
    options = ["--llm", small_model, "--town", "town", "--agents", 8, "--seed", 4, "--out", "run"]
    options += ["--set", "decision_hours=1,4", "--port", 0]
    with served("app", "lockdown", *options, cwd=tmp_path) as server, Tab(browser, server.url) as tab:
        assert server.url.startswith("http://127.0.0.1:")
        tab.at_step(0)
        tab.check_map()
        tab.shows(".la-clock", MARKUP)
        tab.steps(3)
        agent = inspect_an_agent(tab, range(1, 9))
        tab.shows(".la-agent dl", MARKUP)
        tab.shows(".la-prompt", tab.page.locator(".la-persona").inner_text())
        shares = [
            float(text.strip("<%")) for text in tab.page.locator(".la-bar > :nth-child(3)").all_inner_texts()
        ]
        assert sum(shares) == pytest.approx(100, abs=0.6) and tab.page.locator(".la-drawn").count() == 1
        before = tab.page.locator(".la-agent").inner_text()
        expect(tab.page.locator(".la-figures")).to_contain_text(re.compile(r"[1-9]\d+\s*tokens decoded"))

        with Tab(browser, server.url) as other:
            other.at_step(3)
            assert other.page.locator(".la-agent").count() == 0
            other.click("Reset")
            tab.at_step(0)
            for each in (tab, other, tab):
                each.click("Step")
            other.at_step(3)
        tab.at_step(3)
        assert tab.page.locator(".la-agent").inner_text() == before
        expect(tab.page.locator(".la-figures")).to_contain_text(re.compile(r"questions\s*0\s*tokens decoded"))

        file_request(tmp_path / "run-2", Lockdown(llm="rules", agents=8), words=MARKUP)
        approve_an_edit(tab)
        tab.shows(".la-editing", MARKUP)
        tab.steps(2)
        tab.shows(".la-legend", "weed")
    assert "run-2" in server.output
    replayed = llmabm.replay(tmp_path / "run-2", progress=False).model
    assert (
        replayed.time == 6 and next(a for a in replayed.agents if a.unique_id == agent).state["flowers"] == 6
    )
    assert any("You have a garden." in question.prompt.user for question in replayed.ledger.answers)


def test_burglary_under_solara_run_and_then_its_recording(browser, tmp_path, home):
    script, offline = ROOT / "models" / "burglary" / "app.py", {"HF_HUB_OFFLINE": "1", "HF_HOME": str(home)}
    command = ["run", script, "--no-open", "--production", "--host", "127.0.0.1", "--port", free_port()]
    with (
        served(*command, cwd=tmp_path, module="solara", env=offline) as server,
        Tab(browser, server.url) as tab,
    ):
        tab.shows(".la-error", "SmolLM2-1.7B")  # it cannot be fetched
        tab.page.get_by_label("llm").select_option("rules")
        for name, value in (("agents", "150"), ("burglars", "40"), ("boldness", "1000000000")):
            tab.page.get_by_label(name, exact=True).fill(value)
        tab.click("Reset")
        tab.at_step(0)
        tab.shows(".la-legend", "at home 190")
        expect(tab.page.locator(".la-error")).to_have_count(0)
        tab.steps(10)
        tab.check_map()
        inspect_an_agent(tab, range(1, 150))
        tab.page.locator(".la-agent dd button").first.click()
        tab.shows(".la-place", "Here now")
        tab.page.locator(".la-occupants button").first.click()
        tab.shows(".la-agent", "follows rules")

        tab.open("Policy")
        tab.click("Start lockdown now")
        tab.page.get_by_label("Name").fill("storm")
        tab.page.get_by_label("What everyone is told").fill("There is a storm.")
        tab.page.get_by_label("park", exact=True).check()
        tab.click("Start shock")
        tab.shows(".la-clock", "storm")
        tab.steps(14)
        tab.page.locator(".la-card", has_text="lockdown (day 0)").get_by_text("Lift").click()
        (folder,) = (tmp_path / "runs").iterdir()
        file_request(folder, Burglary(llm="rules", agents=8))
        approve_an_edit(tab)
        expect(tab.page.locator(".la-clock")).not_to_contain_text("lockdown")

        tab.click("▶")
        tab.page.wait_for_function("document.querySelector('.la-map-frame').dataset.step >= 28")
        tab.click("❚❚")
        tab.click("Save run")
        tab.shows(".la-messages", "Saved")
        expect(tab.page.locator(".la-legend")).to_contain_text(re.compile(r"last 7 days\s+[1-9]"))
        tab.click("Reset")
        tab.at_step(0)
    assert list((tmp_path / "runs").iterdir()) == [folder]  # the last run took no step
    record = json.loads((folder / "run.json").read_text())
    assert [shock["name"] for shock in record["timeline"]] == ["lockdown", "lockdown (day 0)", "storm"]

    with (
        served(
            "app", folder, "--port", 0, "--tiles", TILES + "/{z}/{x}/{y}", cwd=tmp_path, env=offline
        ) as server,
        Tab(browser, server.url) as tab,
    ):
        tab.at_step(0)
        expect(tab.page.locator(".la-slider")).not_to_contain_text("read so far")
        tab.page.get_by_label("Time").fill("20")
        tab.at_step(20)
        tab.shows(".la-clock", "lockdown (day 0)")
        tab.shows(".la-legend", "hotspots")
        tab.check_map(town=False)  # a canvas with tiles on it cannot be read
        longitude, latitude, zoom = 26.95, math.radians(60.535), tab.tiles[-1][0]
        kotka = ((longitude + 180) / 360, (1 - math.asinh(math.tan(latitude)) / math.pi) / 2)
        assert [zoom, *(int(share * 2**zoom) for share in kotka)] in tab.tiles
        tab.page.get_by_label("Time").fill("3")
        tab.at_step(3)
        tab.shows(".la-clock", "no policy")
        tab.steps(1)


def test_a_model_with_no_town_a_slow_llm_and_a_bug(browser, tmp_path, home):
    script = f"""
import pathlib, time
from mesa.visualization import make_plot_component
from samples import Village
from scripted import scripted
from llmabm.viz import App

def held(prompt, text):
    while not pathlib.Path("go").exists():
        time.sleep(0.05)
    return -1.0

more = [make_plot_component("outings")]
App(Village, llm=scripted(held), fails_at=3, extra={MARKUP!r}, components=more).serve(port=0)
"""
    with own_app(script, tmp_path) as server, Tab(browser, server.url) as tab:
        tab.at_step(0)
        tab.click("Step")
        tab.shows(".la-busy", "asking the language model, 0 of 2")
        inspect_an_agent(tab, range(1, 40))  # the page is alive meanwhile
        tab.shows(".la-persona", "Life is normal.")
        (tmp_path / "go").touch()
        tab.at_step(1)
        tab.check_map(town=False)
        tab.shows(".la-legend", MARKUP)
        tab.shows(".la-agent", MARKUP)
        tab.open("More")
        expect(tab.page.locator(".la-more img")).to_be_visible()
        tab.click("▶")
        tab.shows(".la-error", f"RuntimeError: The well is dry. {MARKUP}")
        tab.shows(".la-error", "Caused by KeyError")
        tab.click("Reset")
        tab.at_step(0)
        tab.steps(1)
