"""In a browser: nothing is saved that the reviewer did not choose, and every job can be done with the mouse alone."""

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.annotation import support
from tests.annotation.pages import reviewing
from tests.annotation.support import (
    ANSWER,
    CUT_OFF,
    MURMUR,
    NOD,
    NOD_END,
    OBJECTION,
    PAUSE,
    annotate,
    confirmed_labels,
    decide,
    dinner,
    exported,
    logged,
    mined,
    report_rows,
)


@pytest.fixture
def store(store):
    annotate("prelabel", store, rules=True)
    return store


def test_enter_saves_what_is_shown_on_an_item_that_was_mislabelled(browser, store):
    with reviewing(browser, store) as page:
        page.press("5")
        assert page.text("notice") == "Saved: resumption."
        for _ in range(3):
            page.press(Keys.ENTER)
        assert [page.press(Keys.LEFT) for _ in range(4)] == [CUT_OFF, OBJECTION, MURMUR, ANSWER]
        assert page.text("people") == "Your label: resumption"
        assert page.text("save").startswith("EnterSave: response, B at") and page.texts("#labels .selected kbd") == [
            "1"
        ]
        page.press(Keys.ENTER)
        assert "Saved: response, B at" in page.text("notice") and "you had: resumption" in page.text("notice")
        assert [page.press("h") for _ in range(2)] == [ANSWER, CUT_OFF]
        assert "an hour" in page.text("pace") and "min left" in page.text("pace")
    assert confirmed_labels(store)[ANSWER] == ("response", "B@3050")


def test_a_second_press_or_click_decides_nothing(browser, tmp_path):
    store = mined(tmp_path, dinner(scenes=2))
    with reviewing(browser, store) as page:
        page.click("labels", "ambiguous")
        page.type("a", after_ms=300)
        assert "too soon" in page.text("problem")
        page.click_again("labels", "ambiguous")
        assert page.press(Keys.LEFT) == ANSWER
    with reviewing(browser, store, mode="stretches") as page:
        second = page.press(Keys.ENTER)
        page.type(Keys.ENTER, after_ms=700)
        assert "too soon" in page.text("problem") and page.subject == second
    assert len(logged(store)) == 2


def test_a_label_is_saved_with_the_release_that_is_shown_and_with_no_other(browser, store):
    with reviewing(browser, store, kinds=["wearer_entry"]) as page:
        assert page.click("navigation", "Skip") == NOD and page.texts("#options .selected") == ["None"]
        page.click("labels", "wearer backchannel")
        assert page.text("notice") == "Saved: wearer backchannel, no release."
    with reviewing(browser, store, "bob", "blind", sample=3, kinds=["wearer_entry"]) as page:
        for _ in range(2):
            page.point("labels", "response")
        page.point("save", "Choose the release")
        assert "Not saved yet" in page.text("problem") and not page.texts("#options .selected")
        page.point("options", "C at")
        page.click("save", "Save: response, C at")
    assert confirmed_labels(store)[NOD] == ("wearer_backchannel", None)
    assert len(logged(store)) == 2 and "C@5700" in logged(store)[1]


def test_a_label_on_a_backchannel_s_offset_is_refused_with_the_reason(browser, store):
    decide(store, {NOD: "wearer_backchannel"})
    with reviewing(browser, store) as page:
        page.press("h")
        page.press(Keys.RIGHT)
        assert page.press(Keys.LEFT) == NOD_END and "confirmed backchannel" in page.text("remarks")
        assert page.press("3") == NOD_END and "relabel the onset" in page.text("problem")
    assert len(logged(store)) == 1


def test_a_hung_server_is_mentioned_and_a_lost_reply_repeats_nothing(browser, store):
    def lose_the_reply(key):
        page.answering.clear()
        with page.calling():
            page.type(key)
            page.until("problem.textContent.startsWith('Waiting for the server')")
            page.value("timeouts.at(-1).abort()")
        assert "No answer" in page.text("problem")
        page.answering.set()

    decide(store, {ANSWER: "resumption", MURMUR: "non_event"})
    with reviewing(browser, store) as page:
        page.value("timeouts = [], AbortSignal.timeout = () => timeouts[timeouts.push(new AbortController) - 1].signal")
        lose_the_reply("u")
        assert page.press("u") == MURMUR and page.text("notice") == "Undone: non-event."
        lose_the_reply("2")
        assert page.press("2") == OBJECTION and page.text("notice") == "Saved: failed takeover."
    assert confirmed_labels(store) == {ANSWER: ("resumption", None), MURMUR: ("failed_takeover", None)}
    assert len(logged(store)) == 4


def test_disputes_arrive_by_themselves_are_led_by_people_and_can_be_ruled_again(browser, store):
    decide(store, {PAUSE: "floor_offered"})
    with reviewing(browser, store, "bob", "disputes") as page:
        assert page.text("title") == "Nothing to do yet"
        decide(store, {PAUSE: "not_a_turn"}, "bob")
        page.until("main.dataset.subject")
        assert page.texts("#people button") == ["Xann: floor offered", "Ybob: not a turn"]
        page.type(Keys.ENTER)
        assert not page.texts(".selected") and "Choose a label" in page.text("problem")
        assert "party to this dispute" in page.text("remarks")
        decide(store, {PAUSE: "ambiguous"}, "cy", "disputes")
        assert page.press("y") == PAUSE and "cy has just ruled" in page.text("problem")
        page.type("z", after_ms=100)
        assert exported(store)[PAUSE]["settled_by"] == "cy"
        assert page.click("people", "bob") == "" and "replaces the ruling by cy" in page.text("notice")
    with reviewing(browser, store, "bob", "disputes") as page:
        assert page.press(Keys.LEFT) == PAUSE and "Settled by bob" in page.text("remarks")
        page.press("1")
        assert confirmed_labels(store)[PAUSE] == ("speaker_continues", None)
        page.press("u")
        page.press("u")
    assert confirmed_labels(store)[PAUSE] == ("ambiguous", None)


def test_a_team_divides_a_queue_and_a_latecomer_goes_on_to_second_opinions_and_disputes(browser, store):
    kinds = ["false_entry_pause", "false_entry_handover"]
    with support.open_session(store, kinds=kinds) as ann:
        first = ann.next_after(-1)
        with reviewing(browser, store, "bob", kinds=kinds) as page:
            assert (first["subject"], page.subject) == (PAUSE, support.HANDOVER)
            assert page.press(Keys.ENTER) == "" and "claimed by ann" in page.text("ending")
        support.answer(ann, first, "not_a_turn")
    with reviewing(browser, store, "cy", kinds=kinds) as page:
        assert page.text("title") == "Others have done this queue" and "(ann 1, bob 1)" in page.text("progress")
        assert "floorjax annotate export" in page.text("ending")
        assert page.press("1") == PAUSE and "second opinion" in page.text("progress") and not page.text("people")
        page.press(Keys.ENTER)
        page.press(Keys.ENTER)
        assert page.click("ending", "Settle 1 dispute") == PAUSE
        page.press("x")
    assert exported(store)[PAUSE]["settled_by"] == "cy" and confirmed_labels(store)[PAUSE] == ("not_a_turn", None)


def test_review_by_mouse_alone(browser, store):
    with reviewing(browser, store) as page:
        assert page.click("save", "Save: response") == MURMUR
        assert page.click("navigation", "Skip") == OBJECTION
        assert page.click("labels", "wrong timing") == CUT_OFF
        page.point("options", "None")
        page.point("navigation", "Reset")
        assert "B at" in page.text("save")
        browser.find_elements("css selector", "#timeline .option")[1].click()
        page.click("labels", "cooperative")
        assert page.click("navigation", "Back") == CUT_OFF
        assert page.click("history", "wrong timing") == OBJECTION
        page.click("labels", "floor not held")
        assert page.click("navigation", "Undo") == OBJECTION
    assert confirmed_labels(store) == {
        ANSWER: ("response", "B@3050"),
        OBJECTION: ("wrong_timing", None),
        CUT_OFF: ("cooperative", "C@4500"),
    }


def test_stretches_by_mouse_alone_and_their_keys_for_back_and_skip(browser, tmp_path):
    def mark(seconds, name):
        track = browser.find_element("css selector", "#timeline .track")
        offset = round((seconds / 23 - 0.5) * track.size["width"])  # the first stretch is shown with 3 s after it
        ActionChains(browser, duration=0).move_to_element_with_offset(track, offset, 0).click().perform()
        page.click("labels", name)

    store = mined(tmp_path, dinner(scenes=2))
    with reviewing(browser, store, mode="stretches") as page:
        first, second = page.subject, page.press("k")
        assert [page.press("b"), page.click("navigation", "Skip"), page.click("navigation", "Back")] == [
            first,
            second,
            first,
        ]
        if first > second:
            page.click("navigation", "Skip")
        mark(3.5, "entry")
        mark(12, "yield")
        mark(14, "entry")
        page.click("facts", "yield")
        page.click("save", "Finish with 2 marks")
    assert report_rows(store, "candidate_recall")[:2] == ["wearer_entry,2,1,50.0", "int_yield,0,0,"]
