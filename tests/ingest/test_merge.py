from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.ingest.merge import merge
from rag.thread import Post, Thread

URL = "https://example.org/t/nan/1"
FIX = "Lower the learning rate and clip the gradients before each step."


def post(number, text=None, **fields):
    usual = {"url": f"{URL}/{number}", "author": "helper", "created": f"2024-01-{number:02}T00:00:00Z"}
    return Post(text or f"Reply {number}", number=number, **usual | fields)


def thread(*answers, **fields):
    return replace(Thread("example.org/1", URL, "NaN", post(1, "Why?", author="asker"), answers), **fields)


FULL = thread(post(2), post(3, FIX, accepted=True), post(4))


def in_both_orders(one, other):
    assert merge(one, other) == merge(other, one)
    return merge(one, other)


@pytest.mark.parametrize("text", [FIX, f"{FIX} Good luck.", "Just lower the learning rate."])
def test_a_copy_without_numbers_or_dates_folds_into_the_full_one(text):
    thin = thread(Post(text, accepted=True), question=Post("Why?"))
    assert in_both_orders(FULL, thin) == FULL


def test_a_thin_copy_supplies_the_accepted_post_that_a_dump_lacks():
    merged = in_both_orders(thread(post(2)), thread(Post(FIX, accepted=True), question=Post("")))
    assert [(answer.markdown, answer.accepted) for answer in merged.answers] == [
        ("Reply 2", False),
        (FIX, True),
    ]
    assert merge(merged, FULL) == FULL


def test_the_later_edit_of_each_post_wins():
    second, third = (post(number, "Edited", updated="2024-03-01T00:00:00Z") for number in (2, 3))
    assert in_both_orders(thread(second, post(3)), thread(post(2), third)).answers == (second, third)


def test_a_mark_moves_with_the_newer_copy():
    later = thread(post(2), post(3, FIX), post(4), post(5, accepted=True))
    assert in_both_orders(FULL, later) == later


def test_only_a_complete_copy_deletes_and_withdraws():
    fetched = thread(post(3, FIX), post(4))
    assert merge(FULL, fetched) == FULL
    assert merge(FULL, fetched, complete=True) == fetched


@pytest.mark.parametrize("thinner", ["if a:\n b()", "if a:…"])
def test_a_copy_that_lost_text_or_indentation_does_not_win(thinner):
    full = thread(post(2, "if a:\n    b()"))
    assert in_both_orders(full, thread(post(2, thinner))) == full


def test_an_undated_source_can_be_corrected():
    before, after = (
        thread(Post(text, accepted=True), question=Post("Why?")) for text in (FIX, f"{FIX} Always.")
    )
    assert merge(before, after) == after


def test_a_users_number_does_not_replace_their_name():
    named = thread(post(2, author="helper"))
    assert in_both_orders(named, thread(post(2, author="user8"))) == named


@pytest.mark.parametrize("shared", [{"url": URL}, {"author": "helper", "created": "2024-01-02"}])
def test_posts_that_share_a_link_or_a_day_stay_apart(shared):
    first, second = (Post(text, **shared) for text in (FIX, "Also check the inputs for zeros."))
    assert merge(thread(first, second), thread(second)).answers in [(first, second), (second, first)]


def test_a_note_is_replaced():
    old, new = (thread(Post(text), id="notes/nan") for text in ("One thing", "Another"))
    assert merge(old, new) == new


@st.composite
def copies(draw):
    held = draw(st.dictionaries(st.integers(2, 6), st.integers(1, 3)))
    accepted = draw(st.integers(2, 9))
    return thread(
        *(
            post(
                number,
                f"Version {version}",
                updated=f"2024-02-0{version}T00:00:00Z",
                accepted=number == accepted,
            )
            for number, version in sorted(held.items())
        )
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(copies(), copies())
def test_nothing_is_lost_and_adding_again_changes_nothing(stored, incoming):
    merged = merge(stored, incoming)
    by_age = sorted(stored.answers + incoming.answers, key=lambda answer: answer.updated)
    latest = {answer.number: answer.markdown for answer in by_age}
    assert [(answer.number, answer.markdown) for answer in merged.answers] == sorted(latest.items())
    assert sum(answer.accepted for answer in merged.answers) == (stored.solved or incoming.solved)
    assert merge(merged, incoming) == merged
