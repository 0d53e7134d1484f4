import pytest

import dr4sr
from dr4sr.artifacts.files import read_json, write_json
from dr4sr.experiment.evidence import Evidence

ITEM = "<b>x</b>$x$&amp;{{7*7}}"
USER = '"><img src=x onerror=alert(1)>'


@pytest.fixture(scope="module")
def report(tiny_log, tiny_recipe, tmp_path_factory):
    """Of a log whose ids are long and hold markup, with 21 variants."""
    log, run = tiny_log.copy(), tmp_path_factory.mktemp("markup")
    log["item_id"] = ITEM + log["item_id"].astype(str) + "w" * 40
    log["user_id"] = USER + log["user_id"].astype(str)
    dr4sr.run(
        log,
        config=tiny_recipe,
        out=run,
        variants="dr4sr+,taught",
        settings={"data.list_separator": "off"},
    )
    record = read_json(run / "run.json")
    for name in (f"<b>{'w' * 2 * number}" for number in range(18)):
        for part in (record["trained"], record["config"]["variants"]):
            part[name] = part["dr4sr+"]
    write_json(run / "run.json", record)
    with pytest.MonkeyPatch.context() as patch:  # So that the tiny trainings get verdicts.
        patch.setattr(Evidence, "unconverged", lambda *_: [])
        dr4sr.report(run)
    return (run / "report.html").as_uri()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_fits_works_offline_and_keeps_ids_as_text(browser, report, width):
    events = []
    with browser.new_page(viewport={"width": width, "height": 740}, offline=True) as page:
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(report)
        assert events == [report]
        headline = page.locator(".headline").bounding_box()
        assert headline["y"] + headline["height"] < 740 / 2

        closed = page.locator("details").last
        closed.locator("summary").click()
        assert closed.locator(".dot").first.is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for chart in (".track", ".plot svg", ".histogram", ".heat"):
            box = page.locator(chart).first.bounding_box()
            assert box["width"] > 200
            assert box["height"] > 20
        assert page.locator("#variants .dot").count() == 20

        assert page.locator("bdi.item").first.inner_text().startswith(ITEM)
        assert USER in page.locator("#examples figcaption").first.inner_text()
        assert page.locator("img, script, #examples b, summary b").count() == 0
