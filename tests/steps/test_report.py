"""The report, in a real browser."""

import os
import shutil

import pytest
from helpers import asrkit, table, write_files

MARKUP = "<img/src=x/onerror=alert(1)>"


@pytest.fixture(scope="module")
def experiments(an4, tmp_path_factory):
    """The sample's GMM, and a rival with one error of each kind."""
    recipe = shutil.copytree(an4, tmp_path_factory.mktemp("report") / "moved")
    texts = table(recipe / "data/test/text")
    first, second = list(texts)[:2]
    texts |= {first: f"{MARKUP} {texts[first].split(None, 1)[1]} EXTRA", second: texts[second].rsplit(None, 1)[0]}
    rival = write_files(recipe / "exp/<b>rival/decode_test", text="".join(f"{k} {v}\n" for k, v in texts.items()))
    asrkit("score", recipe / "data/test", rival)
    asrkit("report", recipe / "exp")
    return recipe / "exp"


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")) or not (driver := shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in (*flags.split(), "autoplay-policy=no-user-gesture-required", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def test_the_page_shows_the_scores_and_plays_the_audio(experiments, browser, tmp_path):
    browser.get(shutil.copy(experiments / "report.html", tmp_path / "alone.html").as_uri())

    def each(selector, what="textContent"):
        return browser.execute_script(f"return [...document.querySelectorAll('{selector}')].map(e => e.{what})")

    rows = [[cell.strip() for cell in row] for row in each(".result", "innerText.split('\\t')")]
    rate = (experiments / "gmm/decode_test/scoring/wer").read_text().split()[1]
    gmm, rival = (next(row for row in rows[1:] if row[0].startswith(name)) for name in ("gmm", "<b>rival"))
    assert gmm[1] == rate and "synthetic" in gmm[0] and all(cell.endswith((" s", " min")) for cell in gmm[-2:])
    assert rival[2].startswith("3 / ") and len(each("meter")) == 4
    assert any(text.endswith(MARKUP) for text in each(".pair.sub")) and "·EXTRA" in each(".pair.ins")
    assert each(".pair.del") and "syn22" in each(".speakers td") and not each("img, script")
    played = browser.execute_async_script("""
        const done = arguments[0], player = [...document.querySelectorAll("details")]
            .find(part => part.textContent.includes("rival")).querySelector("audio");
        player.ontimeupdate = () => player.currentTime > 0 && done(player.duration);
        player.play().catch(error => done(String(error)));
    """)
    assert played == pytest.approx(float(next(iter(table(experiments.parent / "data/test/utt2dur").values()))), abs=0.2)
    assert browser.get_log("browser") == []


def test_only_an_earlier_report_is_replaced(experiments, tmp_path):
    asrkit("report", experiments, tmp_path / "page.html")
    assert "<audio" in (tmp_path / "page.html").read_text()
    asrkit("report", experiments, tmp_path / "page.html", "--worst", 0)
    assert "<audio" not in (tmp_path / "page.html").read_text()
    assert "is not a report" in asrkit("report", experiments, write_files(tmp_path, mine="x") / "mine", ok=False).stderr
    assert "nothing here has been scored" in asrkit("report", tmp_path, ok=False).stderr
