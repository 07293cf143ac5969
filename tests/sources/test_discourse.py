import json

import pytest

from rag.sources.discourse import read_topic
from rag.thread import Post
from tests.sources.samples import FORUM, lines, post, read, reasons, topic

LETTER = "https://avatars.cdn.example.org/v4/letter/a/{size}.png"


def anonymous_topic(number=7, **fields):
    return topic(number, posts=[post(1, **{"avatar_template": LETTER} | fields)])


def test_a_topic_becomes_a_thread(file):
    reply = post(3, reply_to_post_number=2, actions_summary=[{"id": 3, "count": 9}, {"id": 2, "count": 4}])
    source = topic(posts=[post(1), reply], tags=[{"name": "cuda"}, "amp"], views=5)
    (thread,), problems = read(file, json.dumps(source))
    assert (thread.id, thread.tags, thread.views, problems) == ("forum.example.org/7", ("cuda", "amp"), 5, [])
    url = f"{FORUM}/t/loss-is-nan/7/3"
    assert thread.answers == (
        Post("Post 3", url, "helper", "2024-01-03T10:00:00Z", score=4, number=3, reply_to=2),
    )
    assert thread == read_topic(source, FORUM)


@pytest.mark.parametrize(
    ("mark", "expected"),
    [
        ({"accepted_answer": {"post_number": 3}}, [3]),
        ({"accepted_answers": [{"post_number": 2}, {"post_number": 3}]}, [2, 3]),
        ({"accepted_answer": None}, []),
    ],
)
def test_accepted_marks(mark, expected):
    posts = [post(number, topic_accepted_answer=True) for number in (1, 2, 3)]
    thread = read_topic(topic(posts=posts, **mark), FORUM)
    assert [answer.number for answer in thread.answers if answer.accepted] == expected


@pytest.mark.parametrize(
    "state",
    [
        {"post_type": 3},
        {"post_type": 4},
        {"hidden": True},
        {"user_deleted": True},
        {"deleted_at": "2024-02-01"},
    ],
)
def test_posts_that_are_not_public_never_enter(state):
    thread = read_topic(topic(posts=[post(1, **state), post(2, **state), post(3)]), FORUM)
    assert thread.question.markdown == ""
    assert [answer.number for answer in thread.answers] == [3]


def test_private_and_deleted_topics_never_enter(file):
    threads, problems = read(file, lines(topic(archetype="private_message"), topic(deleted_at="2024-02-01")))
    assert (threads, reasons(problems)) == ([], ["private message", "deleted topic"])


def test_posts_that_a_dump_lacks_are_warnings(file):
    source = topic(posts=[post(1)], accepted_answer={"post_number": 25, "excerpt": "Cut…"})
    source["post_stream"]["stream"] += [125]
    (thread,), problems = read(file, lines(source))
    assert not thread.solved
    assert reasons(problems) == ["accepted post missing", "posts missing"]
    assert not any(problem.skipped for problem in problems)


@pytest.mark.parametrize(
    ("evidence", "site"),
    [
        ({"avatar_template": "https://cdn.example.org/pool/user_avatar/example.org/a/1.png"}, "example.org"),
        ({"avatar_template": "/forum/user_avatar/example.org/a/1.png"}, "example.org/forum"),
        ({"link_counts": [{"url": "https://example.org/help/t/a/1", "internal": True}]}, "example.org/help"),
        ({"cooked": '<img src="https://example.org/uploads/default/original/1X/a.png">'}, "example.org"),
    ],
)
def test_the_site_is_inferred(file, evidence, site):
    (thread,), _ = read(file, lines(anonymous_topic(**evidence)))
    assert thread.url == f"https://{site}/t/loss-is-nan/7"


@pytest.mark.parametrize(
    "hint",
    [
        {"link_counts": [{"url": "https://other.example.org/t/a/1", "internal": False}] * 9},
        {"cooked": '<img src="https://cdn.example.org/uploads/default/original/1X/a.png">'},
    ],
)
def test_the_site_is_asked_for_rather_than_guessed(file, hint):
    threads, (problem,) = read(file, lines(anonymous_topic(**hint)))
    assert threads == []
    assert "--site" in problem.detail
    (thread,), _ = read(file, site="example.org/forum/")
    assert thread.id == "example.org/forum/7"


def test_a_topic_takes_its_files_site_only_if_that_is_one(file):
    threads, _ = read(file, lines(anonymous_topic(1), topic(2)))
    assert {thread.id for thread in threads} == {"forum.example.org/1", "forum.example.org/2"}
    other = anonymous_topic(3, avatar_template="/user_avatar/other.example.org/a/1.png")
    threads, problems = read(file, lines(anonymous_topic(1), topic(2), other))
    assert [thread.id for thread in threads] == ["forum.example.org/2", "other.example.org/3"]
    assert reasons(problems) == ["site unknown"]
