"""The view of one link."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from resight.links.history import TrainingOutcome
from tests.support.browsing import MARKUP, add_markup_camera, click_twice, open_address, open_view, push, trip
from tests.support.samples import traffic

pytestmark = pytest.mark.slow


@pytest.fixture
def site_file(site_file):
    add_markup_camera(site_file)
    return site_file


def test_what_plates_say_is_shown_for_a_match_and_for_its_link(page, store):
    push(store, *(replace(sent, plate="AB12 CDE") for sent in trip(1)))
    page.locator(".feed > a").click()
    expect(page.locator(".plates")).to_have_text("The plates are equal, which adds +13.7 to this score.")
    open_view(page, "Network")
    page.get_by_role("link", name="20\u201380").click()
    expect(page.locator(".tile").filter(has_text="Trips that would be found")).to_contain_text("1 of 1")


def test_a_links_self_training_is_shown_and_its_model_can_be_rolled_back(page, store, model):
    push(store, *traffic(40))
    learned_model = replace(model, weights=model.weights * 1.01)
    link = store.site.links[0]
    outcome = TrainingOutcome(
        reason="Better.", same_pairs=90, held_back=40, current_figure=0.5, new_figure=0.7
    )
    history = store.links.link_versions().histories[link.key]
    store.links.use_learned_model(link, learned_model, outcome, history)
    open_view(page, "Network")
    page.get_by_role("row").filter(has_text="ready").get_by_role("link", name="20\u201380").click()
    expect(page.get_by_role("row").filter(has_text="Learned from its traffic")).to_contain_text(
        "50% \u2192 70%"
    )
    click_twice(page, page.get_by_role("button", name="Use and pin"))
    expect(page.get_by_role("row").filter(has_text="pinned")).to_contain_text(
        "The default model, gone back to"
    )
    history = store.links.link_versions().histories[link.key]
    assert (history.model_pinned, history.models[-1].model) == (True, model.id)
    open_view(page, "Network")
    page.get_by_role("link", name="1\u201399").click()
    expect(page.locator(".tile").first).to_contain_text(MARKUP)


def test_two_clicks_pin_a_window_once_and_it_is_not_said_to_follow(page, store):
    open_address(page, "link?from=north&to=south")
    click_twice(page, page.get_by_role("button", name="Pin the window"))
    expect(page.get_by_role("button", name="Unpin the window")).to_be_enabled()
    assert store.links.link_versions().histories["north", "south"].window_pinned
    expect(page.locator(".tile").first).to_contain_text("pinned, and does not follow its traffic")
