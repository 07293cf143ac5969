from collections import Counter

import pytest

from rag import Retriever
from rag.sources.notes import guide_notes, read_tested
from tests.guide.rules import can_run, form_problems, record_of, run_problems, run_programs

NOTES = guide_notes()
TESTED = read_tested()
REMEDY = "run python -m tests.guide.check"


@pytest.fixture(scope="module", params=NOTES)
def slug(request):
    return request.param


@pytest.fixture(scope="module")
def runs(slug, runner):
    note = NOTES[slug]
    if not can_run(note.needs, runner):
        pytest.skip(f"needs: {note.needs}")
    return run_programs(note, runner)


@pytest.fixture(scope="module")
def first_hit(tmp_path_factory):
    retriever = Retriever.open(tmp_path_factory.mktemp("guide-alone") / "index")
    return lambda text: retriever.retrieve(text, k=1)[0].thread_id


def test_note_is_well_formed(slug):
    assert list(form_problems(slug, NOTES[slug])) == []


def test_broken_programs_fail_as_described_and_fixes_work(slug, runs):
    problems = list(run_problems(NOTES[slug], runs))
    assert not problems, "\n".join(problems)
    if NOTES[slug].needs is None:
        assert TESTED.get(slug) == record_of(NOTES[slug]), f"the record is stale: {REMEDY} {slug}"


def test_real_tracebacks_retrieve_their_note(slug, runs, first_hit):
    if not NOTES[slug].messages:
        pytest.skip("a symptom has no traceback")
    for program, outcome in runs:
        if program.role == "broken":
            assert first_hit(outcome.stderr) == f"guide/{slug}", outcome.stderr


def test_each_wording_retrieves_its_note(slug, first_hit):
    wordings = NOTES[slug].messages or NOTES[slug].asked_as
    assert {text: first_hit(text) for text in wordings} == dict.fromkeys(wordings, f"guide/{slug}")


def test_record_claims_only_notes_that_can_be_run_as_they_stand():
    runnable = {slug: note.fingerprint for slug, note in NOTES.items() if note.needs != "setup"}
    assert [slug for slug, entry in TESTED.items() if entry["fingerprint"] != runnable.get(slug)] == [], (
        REMEDY
    )


def test_no_error_has_two_notes():
    counts = Counter(text for note in NOTES.values() for text in (note.title, *note.messages))
    assert [text for text, count in counts.items() if count > 1] == []


def test_guide_is_broad_and_mostly_run():
    assert len(NOTES) >= 120
    assert sum(note.needs is None for note in NOTES.values()) >= 85
