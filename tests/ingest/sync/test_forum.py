"""What is fetched from a forum, at first and later."""

import json
import time
from contextlib import closing
from datetime import date

import pytest

from rag.ingest.remove import remove
from rag.ingest.writer import IndexWriter
from rag.sources.discourse import read_topic
from rag.sources.remote.address import open_site
from rag.store.summary import summarize
from tests.replay.forum import accept, posts, topic
from tests.replay.harness import encoder
from tests.replay.server import WEB_PAGE, Response, redirect


def topics(count, solved=()):
    return [topic(number, accepted=2 if number in solved else None) for number in range(1, count + 1)]


@pytest.mark.parametrize("marks", ["accepted_answer", "accepted_answers"])
@pytest.mark.parametrize("folder", ["", "/community/forum"])
def test_a_sync_gives_what_an_import_would(replay, folder, marks):
    whole = [topic(1), topic(2, accepted=2), topic(3, posts=67, accepted=55)]
    forum = replay.forum(whole, folder)
    forum.marks = marks
    report = replay.sync(f"{forum.url}/")
    assert list(replay.stored().values()) == [read_topic(whole[at], forum.url) for at in (2, 1, 0)]
    assert (report.listed, report.fetched, report.added, report.failed, report.stopped) == (3, 3, 3, 0, None)
    assert summarize(replay.index).searchable == 2


def test_a_topic_too_long_to_list_its_posts_is_paged_to_its_end(replay):
    forum = replay.forum([topic(1, posts=65, accepted=64)])
    forum.mega_posts = 50
    replay.sync(forum.url)
    assert replay.stored()[1] == read_topic(forum.topics[1], forum.url)
    forum.topics[2] = topic(2, posts=65)
    forum.intercept = lambda r: (
        r.path == "/t/2.json" and r.get("page") == "3" and redirect("/t/2.json?page=2")
    )
    assert "ended before its last post" in replay.sync(forum.url).failures[0]


def test_solved_topics_come_first_and_a_limit_is_resumed(replay):
    forum = replay.forum(topics(70, solved=(1, 2, 40)))
    assert replay.sync(forum.url, limit=4).stopped == "limit"
    assert forum.fetched() == [40, 2, 1, 70]
    assert replay.sync(forum.url).fetched == 66
    assert len(replay.stored()) == 70


def test_a_forum_without_marks_is_not_listed_to_its_end_for_a_few_topics(replay):
    forum = replay.forum(topics(200))
    forum.marks = None
    assert replay.sync(forum.url, limit=2).fetched == 2
    assert len(forum.requests) == 5


def test_the_index_can_be_searched_while_the_sync_runs(replay):
    forum, searchable = replay.forum(topics(14, solved=range(15))), []
    forum.intercept = lambda r: (
        searchable.append(summarize(replay.index).searchable) if r.path == "/t/1.json" else None
    )
    replay.sync(forum.url)
    assert searchable[0] >= 10


def test_a_later_run_fetches_only_what_changed_bumped_or_not(replay):
    forum = replay.forum(topics(40, solved=(2, 3)))
    replay.sync(forum.url)
    forum.fetched()
    forum.topics[9]["views"] = 1000
    assert replay.sync(forum.url).unchanged == 40
    assert forum.fetched() == []

    del forum.topics[9]["views"]
    accept(forum.topics[1], 2)
    accept(forum.topics[2], None)
    forum.topics[4] = topic(4, posts=3, last_posted_at="2025-01-01T00:00:00.000Z")
    forum.topics[5]["title"] = "A better title"
    posts(forum.topics[6]).pop()
    forum.topics[41] = topic(41)
    report = replay.sync(forum.url)
    assert sorted(forum.fetched()) == [1, 2, 4, 5, 6, 41]
    assert (report.added, report.updated, report.unchanged) == (1, 5, 35)
    assert replay.stored() == {number: read_topic(whole, forum.url) for number, whole in forum.topics.items()}


def test_a_mark_that_moved_is_found_by_rereading_after_a_month(replay, monkeypatch):
    forum = replay.forum([topic(1, posts=3, accepted=2), topic(2)])
    replay.sync(forum.url)
    forum.fetched()
    accept(forum.topics[1], 3)
    later = time.time() + 31 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    report = replay.sync(forum.url)
    assert (forum.fetched(), report.updated, report.unchanged) == ([1], 1, 1)
    assert [post.accepted for post in replay.stored()[1].answers] == [False, True]
    assert replay.sync(forum.url).fetched == 0


@pytest.mark.parametrize(
    "reply",
    [
        None,
        Response(410, {"errors": []}),
        Response(404, WEB_PAGE),
        redirect("/t/2.json"),
        redirect("/c/help/1"),
    ],
)
def test_a_deleted_topic_goes_and_an_unlisted_one_stays(replay, reply):
    forum = replay.forum(topics(3, solved=(1, 2, 3)))
    replay.sync(forum.url)
    del forum.topics[1]
    forum.topics[3]["visible"] = False
    forum.answer_with("/t/1.json", reply)
    report = replay.sync(forum.url)
    assert (report.removed, report.failed, set(replay.stored())) == (1, 0, {2, 3})
    assert summarize(replay.index).searchable == 2


def test_a_topic_deleted_between_listing_and_fetching_is_no_failure(replay):
    forum = replay.forum(topics(3))
    forum.intercept = lambda request: request.path == "/t/3.json" and forum.topics.pop(1, None) and None
    report = replay.sync(forum.url)
    assert (report.fetched, report.failed, report.skipped_because) == (2, 0, {"deleted or private": 1})


def test_a_removed_site_is_fetched_again_and_an_imported_copy_is_refreshed(replay):
    forum = replay.forum(topics(3))
    replay.sync(forum.url)
    before = replay.stored()
    remove(replay.index, [forum.site], encoder())
    with IndexWriter.open(replay.index) as writer:
        writer.save([read_topic(topic(2, posts=1), forum.url)])
    report = replay.sync(forum.url)
    assert (report.added, report.updated, replay.stored()) == (2, 1, before)


def test_a_topic_skipped_by_shifting_pages_is_found(replay):
    forum = replay.forum(topics(70))
    forum.intercept = lambda request: request.path == "/t/41.json" and forum.topics.pop(70, None) and None
    replay.sync(forum.url)
    assert set(replay.stored()) >= set(range(1, 70))


@pytest.mark.parametrize(("count", "failed"), [(11, 0), (13, 1)])
def test_past_the_last_page_served_the_rest_is_listed_from_the_other_end(replay, count, failed):
    forum = replay.forum(topics(count))
    forum.page_size, forum.last_page = 3, 1
    report = replay.sync(forum.url)
    assert (report.fetched, report.failed) == (count - failed, failed)
    assert ("--category" in json.dumps(report.failures)) == bool(failed)


def test_since_goes_by_activity_and_is_not_misled_by_pinned_topics(replay):
    forum = replay.forum(topics(100))
    forum.page_size = 3
    forum.topics[1]["pinned"] = True
    forum.topics[2]["last_posted_at"] = "2025-01-01T00:00:00.000Z"
    replay.sync(forum.url, since=date(2024, 4, 5))
    assert set(replay.stored()) == {2, 96, 97, 98, 99, 100}
    assert max(int(request.get("page", 0)) for request in forum.requests) == 2
    assert replay.sync(forum.url, since=date(2025, 1, 1)).removed == 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [("help", {1, 2}), ("Help Desk", {1, 2}), ("help/vision", {2}), ("vision", {2}), ("3", {3})],
)
def test_a_category_is_found_by_any_of_its_names(replay, name, expected):
    forum = replay.forum([topic(number, category=number) for number in (1, 2, 3)])
    replay.sync(forum.url, category=name)
    assert set(replay.stored()) == expected


def test_an_unknown_category_is_refused_with_the_known_ones(replay):
    report = replay.sync(replay.forum([]).url, category="audio")
    assert report.stopped_because.endswith("no category called audio. Choose from: help, help/vision, news.")


def test_a_category_sync_notices_its_own_deletions_and_leaves_the_rest_alone(replay):
    forum = replay.forum([topic(number, category=number) for number in (1, 2, 3)])
    replay.sync(forum.url)
    forum.fetched()
    del forum.topics[2]
    replay.sync(forum.url, category="help")
    assert set(replay.stored()) == {1, 3}
    assert 3 not in forum.fetched()


def test_nothing_is_requested_until_a_sync_starts(replay):
    forum = replay.forum(topics(1))
    with closing(open_site(forum.url, category="help")):
        assert forum.requests == []
