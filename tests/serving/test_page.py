import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_typed_history_gives_its_list_and_markup_stays_text(browser, url, recommender):
    def listed(history, k):
        return recommender.recommend(history, k)["item"].tolist()

    with browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        items, message = page.locator("tbody button"), page.get_by_role("status")
        expect(items).to_have_text(listed([], 10))
        expect(message).to_contain_text("most popular")

        history = ["=1+1", 'a, "b"']
        page.get_by_label("How many").fill("3")
        page.get_by_label("History").fill('=1+1, "a, ""b""" , <u>new</u>')
        page.get_by_label("History").press("Enter")
        expect(message).to_have_text("Unknown, and left out: <u>new</u>.")
        expect(items).to_have_text(listed(history, 3))

        page.get_by_label("How many").fill("1000")
        items.first.click()
        expect(items).to_have_text(listed([*history, listed(history, 3)[0]], 1000))
        expect(page.get_by_role("row").filter(has_text="<b>x</b>")).to_contain_text("<i>Item</i> 0")
        assert page.locator("b, i, u").count() == 0

        page.get_by_label("How many").fill("1001")
        page.get_by_role("button", name="Recommend").click()
        expect(message).to_contain_text("k must be a whole number from 1 to 1,000")
        expect(page.get_by_role("table")).to_be_hidden()
        assert not faults
