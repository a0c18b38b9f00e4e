"""The review desk and the Match view: a verdict lands on the pair that was seen, or not at all."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    add_latency,
    click_twice,
    open_address,
    open_view,
    press_quickly,
    push,
    trip,
)
from tests.support.running import Api, drain
from tests.support.samples import report

pytestmark = pytest.mark.slow

LATENCY_MS = 150


@pytest.fixture
def other_operator(server):
    with Api(server.address) as api:
        yield api


def doubtful(vehicle):
    """Return a trip with a twin at the first camera, which makes its match ambiguous."""
    return *trip(vehicle, 200 * vehicle), report(vehicle, "north", 200 * vehicle + 1, f"twin-{vehicle}")


def decision(store, report_id):
    return store.reports.require(report_id).decision


def candidates(store, report_id):
    return [candidate.report for candidate in decision(store, report_id).candidates]


def command(page, name):
    return page.get_by_role("button", name=name)


def press(page, key):
    """Press a key once its button is ready."""
    expect(page.locator(".controls button", has=page.locator("kbd", has_text=key))).to_be_enabled()
    page.keyboard.press({"←": "ArrowLeft", "→": "ArrowRight"}.get(key, key))


def expect_chosen(page, number):
    expect(page.locator(".candidates > [aria-pressed=true] kbd")).to_have_text(str(number))


def lose_the_answer(route):
    route.fetch()
    route.abort()


def test_quick_keys_never_rule_on_a_pair_that_was_not_chosen(page, store):
    push(store, *doubtful(1), *doubtful(2))
    first_of_newest = candidates(store, "south-2")[0]
    second_of_next = candidates(store, "south-1")[1]
    open_view(page, "Review")
    expect(page.locator(".candidates")).to_be_in_viewport(ratio=1)
    expect(page.locator(".evidence figure").last.locator(".crop")).to_be_in_viewport(ratio=1)
    add_latency(page, LATENCY_MS)
    expect(command(page, "Same vehicle")).to_be_enabled()
    press_quickly(page, "y2y")
    expect(page.get_by_text("2 of 2")).to_be_visible()
    expect_chosen(page, 2)
    expect(page.get_by_role("alert")).to_contain_text("That key was not taken")
    assert decision(store, "south-2").matched_report == first_of_newest

    expect(command(page, "Same vehicle")).to_be_enabled()
    press_quickly(page, "3y")
    expect(page.get_by_role("alert")).to_have_text("No candidate has that number.")
    expect(command(page, "Same vehicle")).to_be_enabled()
    assert decision(store, "south-1").review is None

    page.get_by_role("slider").click()
    press(page, "Y")
    expect(page.get_by_text("That was the last")).to_be_visible()
    assert decision(store, "south-1").matched_report == second_of_next

    press(page, "←")
    expect(page.locator(".pair .badge")).to_have_text("confirmed")
    expect_chosen(page, 2)
    page.keyboard.press("1")
    expect(page.locator(".pair .badge")).to_have_text("not matched")


def test_no_key_saves_while_only_an_error_is_on_the_screen(page, store):
    push(store, *doubtful(1))
    page.route("**/v1/crops/**", lambda route: route.abort())
    open_view(page, "Review")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.wait_for_timeout(800)  # longer than the pause for looking
    for key in "yxn":
        page.keyboard.press(key)
    page.unroute("**/v1/crops/**")
    expect(command(page, "Same vehicle")).to_be_enabled()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert decision(store, "south-1").review is None


def test_typing_into_a_list_gives_no_verdict(page, store):
    push(store, *doubtful(1))
    open_view(page, "Review")
    expect(command(page, "Same vehicle")).to_be_enabled()
    page.get_by_label("Time zone").click()
    page.keyboard.press("Escape")
    expect(page.locator("kbd").first).to_be_hidden()
    page.keyboard.type("Asia/Tokyo")
    expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
    page.get_by_text("1 of 1").click()
    press(page, "N")
    expect(page.get_by_text("That was the last")).to_be_visible()
    assert decision(store, "south-1").review == "rejected"


def test_two_clicks_give_one_verdict(page, store):
    push(store, *doubtful(1), *doubtful(2), *trip(3, 900))
    open_view(page, "Review")
    click_twice(page, command(page, "Same vehicle"))
    expect(page.get_by_text("2 of 2")).to_be_visible()
    expect(command(page, "Same vehicle")).to_be_enabled()
    open_address(page, "match?report=south-3")
    click_twice(page, command(page, "Same vehicle"))
    expect(command(page, "Undo")).to_be_enabled()
    reviews = [decision(store, f"south-{vehicle}").review for vehicle in (1, 2, 3)]
    assert reviews == [None, "confirmed", "confirmed"]


def test_another_operators_verdict_is_not_replaced_unseen_and_undo_restores_it(page, store, other_operator):
    push(store, *doubtful(1))
    mine, theirs = candidates(store, "south-1")
    open_view(page, "Review")

    def let_them_be_first(route):
        other_operator.put("/v1/reviews/south-1", json={"verdict": "confirm", "candidate": theirs})
        route.continue_()

    expect(command(page, "Same vehicle")).to_be_enabled()
    page.route("**/v1/reviews/south-1", let_them_be_first, times=1)
    press(page, "Y")
    expect(page.get_by_role("alert")).to_contain_text("Not saved, because this report changed")
    expect(page.get_by_text("Someone has confirmed this report already")).to_be_visible()
    assert decision(store, "south-1").matched_report == theirs

    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    press(page, "Y")
    expect(page.get_by_text("That was the last")).to_be_visible()
    assert questions == ["This report has a verdict already. Replace it?"]
    assert decision(store, "south-1").matched_report == mine

    press(page, "U")
    expect_chosen(page, 2)
    assert (decision(store, "south-1").matched_report, decision(store, "south-1").review) == (
        theirs,
        "confirmed",
    )


def test_a_verdict_whose_answer_is_lost_counts_and_a_skipped_report_is_not_forgotten(page, store):
    push(store, *doubtful(1), *doubtful(2))
    open_view(page, "Review")
    press(page, "→")
    expect(page.get_by_text("2 of 2")).to_be_visible()

    expect(command(page, "Same vehicle")).to_be_enabled()
    page.route("**/v1/reviews/south-1", lose_the_answer, times=1)
    press(page, "Y")
    expect(page.get_by_text("Skipped, and still waiting: 1")).to_be_visible()
    assert decision(store, "south-1").review == "confirmed"
    press(page, "U")
    expect(page.get_by_text("2 of 2")).to_be_visible()
    assert decision(store, "south-1").review is None


def test_undo_leaves_a_verdict_that_someone_else_has_changed(page, store, other_operator):
    push(store, *doubtful(1), *doubtful(2))
    open_view(page, "Review")
    press(page, "Y")
    expect(page.get_by_text("2 of 2")).to_be_visible()
    press(page, "Y")
    expect(page.get_by_text("That was the last")).to_be_visible()
    other_operator.put("/v1/reviews/south-1", json={"verdict": "reject"})
    click_twice(page, command(page, "Undo"))
    expect(command(page, "Undo")).to_be_enabled()
    expect(page.get_by_role("alert")).to_contain_text("no longer has your verdict")
    assert [decision(store, f"south-{vehicle}").review for vehicle in (1, 2)] == ["rejected", "confirmed"]


def test_a_taken_candidate_is_not_offered_and_a_rejected_one_leaves_the_report_open(page, store):
    twins = [report(1, "north", number, f"twin-{number}") for number in range(3)]
    push(store, *twins, report(1, "south", 40, "first"), report(1, "south", 42, "second"))
    open_view(page, "Review")
    expect(page.locator(".candidates > button")).to_have_count(3)
    press(page, "Y")
    expect(page.get_by_text("2 of 2")).to_be_visible()
    expect(page.locator(".candidates > button")).to_have_count(2)
    press(page, "X")
    expect_chosen(page, 2)
    page.reload()
    expect(page.get_by_text("1 of 1")).to_be_visible()
    expect(page.locator(".candidates > button").first).to_contain_text("rejected")
    assert decision(store, "first").review == "narrowed"


def test_a_candidate_that_is_taken_while_it_is_shown_is_not_replaced_by_another(page, store, other_operator):
    twins = [report(1, "north", number, f"twin-{number}") for number in range(3)]
    push(store, *twins, report(1, "south", 40, "first"), report(1, "south", 42, "second"))
    open_view(page, "Review")
    expect_chosen(page, 1)
    taken = candidates(store, "second")[0]
    other_operator.put("/v1/reviews/first", json={"verdict": "confirm", "candidate": taken})
    expect(page.get_by_text("no longer a candidate")).to_be_visible()
    expect(command(page, "None of these")).to_be_enabled()
    expect(command(page, "Same vehicle")).to_be_disabled()
    page.keyboard.press("1")
    expect(command(page, "Same vehicle")).to_be_enabled()


def test_the_queue_passes_over_only_what_is_known_to_be_settled(page, store, other_operator):
    push(store, *doubtful(1), *doubtful(2), *doubtful(3))
    open_view(page, "Review")
    with page.expect_response(lambda response: "status=ambiguous" in response.url):
        other_operator.put("/v1/reviews/south-2", json={"verdict": "reject"})
        open_view(page, "Live")
        open_view(page, "Review")
    open_view(page, "Live")
    page.route("**/v1/reports?status=ambiguous*", lambda route: route.abort())
    open_view(page, "Review")
    press(page, "Y")
    expect(page.get_by_text("3 of 3")).to_be_visible()

    press(page, "Y")
    expect(command(page, "Skip")).to_be_disabled()
    click_twice(page, command(page, "Undo"))
    expect(command(page, "Undo")).to_be_enabled()
    reviews = [decision(store, f"south-{vehicle}").review for vehicle in (1, 2, 3)]
    assert reviews == [None, "rejected", "confirmed"]


def test_a_report_among_thirty_look_alikes_can_be_reviewed(page, store):
    push(
        store,
        *(report(1, "north", number / 2, f"twin-{number}") for number in range(30)),
        report(1, "south", 45),
    )
    assert candidates(store, "south-1") == []
    open_view(page, "Review")
    expect(page.locator(".remarks")).to_contain_text("more earlier vehicles look alike")
    press(page, "Y")
    expect(page.get_by_text("That was the last")).to_be_visible()
    assert decision(store, "south-1").review == "confirmed"


def test_a_correction_leads_to_the_matchers_choice_and_to_the_displaced_report(page, store):
    push(store, *trip(1), *trip(2, 5))
    open_address(page, "match?report=south-1&candidate=north-2")
    expect(page.locator(".pair")).to_have_text("not matchedunder 5% likely, 35 s apart")
    expect(page.locator(".remarks")).to_contain_text("Confirming this pair ends that match")
    command(page, "Same vehicle").click()
    expect(page.locator(".pair .badge")).to_have_text("confirmed")
    expect(page.locator(".remarks")).to_contain_text(
        "The matcher had chosen the vehicle at north at 08:00:00"
    )
    page.get_by_role("link", name="the vehicle at south at 08:00:45").click()
    expect(page.get_by_text("No earlier vehicle is a candidate")).to_be_visible()
    assert "report=south-2" in page.url


def test_the_place_and_undo_outlast_a_deletion_a_zone_and_another_view(page, store, other_operator):
    push(store, *doubtful(1), *doubtful(2), *doubtful(3), *trip(4, 1200))
    open_view(page, "Review")
    press(page, "N")
    expect(page.get_by_text("2 of 3")).to_be_visible()
    page.keyboard.press("2")
    with page.expect_response("**/v1/reviews/south-2"):
        other_operator.delete("/v1/reports/north-4").raise_for_status()
        drain(store)
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    expect(page.locator("figcaption").last).to_contain_text("17:07:20")
    expect_chosen(page, 2)
    open_view(page, "Network")
    open_view(page, "Review")
    expect(page.get_by_text("2 of 3")).to_be_visible()
    expect_chosen(page, 2)
    press(page, "U")
    expect(page.get_by_text("1 of 3")).to_be_visible()
    assert decision(store, "south-3").review is None


def test_a_samples_judge_loses_no_quick_key_and_no_verdict(page, store, other_operator):
    push(store, *doubtful(1), *doubtful(2))
    sample = other_operator.post("/v1/validations", json={"from": "north", "to": "south"}).json()
    items = f"/v1/validations/{sample['id']}/items"
    open_address(page, f"review?sample={sample['id']}")
    expect(command(page, "None of these")).to_be_enabled()
    add_latency(page, LATENCY_MS)
    press_quickly(page, "1y2y")
    expect(page.get_by_role("alert")).to_contain_text("That key was not taken")
    expect(page.get_by_text("1 of 2 judged")).to_be_visible()
    page.route(f"**{items}/2", lose_the_answer, times=1)
    press(page, "Y")
    expect(page.get_by_text("That was the last")).to_be_visible()
    assert [item["candidate"] for item in other_operator.items(items)] == [1, 2]


def test_a_second_judge_of_a_sample_is_told(page, store, other_operator):
    push(store, *trip(1))
    sample = other_operator.post("/v1/validations", json={"from": "north", "to": "south"}).json()
    items = f"/v1/validations/{sample['id']}/items"
    open_address(page, f"review?sample={sample['id']}")
    expect(command(page, "None of these")).to_be_enabled()
    other_operator.put(f"{items}/1", json={"verdict": "same", "candidate": 1})
    press(page, "N")
    expect(page.get_by_role("alert")).to_contain_text("someone else has judged this vehicle")
    expect(page.get_by_text("judged: candidate 1")).to_be_visible()
    assert other_operator.items(items)[0]["verdict"] == "same"
