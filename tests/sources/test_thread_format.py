import pytest

from rag.sources.problem import Unreadable
from rag.sources.thread_format import read_record
from rag.thread import Post
from tests.sources.samples import FORUM, record


def test_every_field_of_an_answer():
    answer = {"markdown": "    code\r\n", "accepted": "yes", "url": "/t/shapes/1/3", "score": "1,200"}
    answer |= {"author": "helper\n", "created": "2024-01-31T12:00:00+02:00", "updated": 1706788800}
    answer |= {"license": "CC0", "number": 3.0, "reply_to": 2}
    assert read_record(record(answers=[answer])).answers == (
        Post(
            "    code", f"{FORUM}/t/shapes/1/3", "helper", "2024-01-31T10:00:00Z", "2024-02-01T12:00:00Z",
            "CC0", score=1200, number=3, reply_to=2, accepted=True,
        ),
    )  # fmt: skip


def test_null_is_absent():
    optional = dict.fromkeys(["id", "tags", "author", "created", "license"]) | {"views": float("nan")}
    assert read_record(record(**optional)) == read_record(record())


@pytest.mark.parametrize("written", ["2024-01-31", "31/01/2024", "1/31/2024", "31.01.2024", "Jan 31, 2024"])
def test_a_date_with_one_reading(written):
    assert read_record(record(created=written)).question.created == "2024-01-31T00:00:00Z"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://Example.org/forum/t/slug/12/3", "example.org/forum/12"),
        ("https://example.org/t/12/3", "example.org/12"),
        ("https://example.org/questions/12/slug", "example.org/12"),
        ("https://example.org/team/app/issues/12", "example.org/team/app/issues/12"),
    ],
)
def test_the_id_follows_from_the_url(url, expected):
    assert read_record(record(url=url)).id == expected


def test_urls_without_a_number_stay_apart():
    first, second = (read_record(record(url=f"https://example.org/faq#{name}")) for name in "ab")
    assert first.site == second.site == "example.org"
    assert first.id != second.id


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": "guide/out-of-memory"}, "reserved site"),
        ({"id": "notes/deploy"}, "reserved site"),
        ({"url": "https://guide/t/slug/1"}, "reserved site"),
        ({"url": "javascript:alert(1)"}, "http"),
        ({"title": " "}, '"title"'),
        ({"answers": "none"}, '"answers" must be a list'),
        ({"answers": [{"body": "text"}]}, '"html" nor "markdown"'),
        ({"created": "01/02/2024"}, '"created" must be a date'),
        ({"views": "1.205"}, '"views" must be a whole number'),
    ],
)
def test_refusals_name_the_cause(fields, message):
    with pytest.raises(Unreadable, match=message):
        read_record(record(**fields))


def test_an_answer_links_only_to_the_web():
    assert read_record(record(answers=[{"html": "x", "url": "file:///etc/hosts"}])).answers[0].url is None
