from contextlib import closing
from dataclasses import replace

import pytest

from rag.evaluation.linked import linked_set
from rag.evaluation.query_set import LINKED
from rag.store.reader import open_database
from rag.thread import Post
from tests.evaluation.forum import FORUM, NAN_TITLE, SITE
from tests.made_up import THREADS, thread

TARGET = f"https://{SITE}/t/loss-becomes-nan-after-a-few-epochs/8"


def test_the_right_results_are_the_other_solved_threads_that_were_linked():
    assert linked_set(FORUM).qrels == {f"{SITE}/20": {f"{SITE}/8": 2}, f"{SITE}/21": {f"{SITE}/2": 2}}


def test_a_query_is_the_title_and_question_without_a_reply():
    texts = {query.held_out: query.text for query in linked_set(FORUM).queries}
    assert texts == {
        f"{SITE}/20": "Training diverges\n\nI read  and the manual, and my objective still blows up.",
        f"{SITE}/21": "Memory grows while I score my zebra photos\n\nScoring the zebra photos takes ever more memory on the card.",
    }


@pytest.mark.parametrize(
    "mention",
    [
        f"[{NAN_TITLE}]({TARGET})",
        f"[the one on NaN epochs]({TARGET}/2?u=asker)",
        f'[**Loss** \\[solved\\] `NaN` [sic]]({TARGET} "{NAN_TITLE}")',
        f"[![image](https://example.org/nan.png)]({TARGET})",
        f"<{TARGET}>",
        f"({TARGET.replace('https', 'http')}#post_2).",
        f"*{NAN_TITLE.upper()}*:\n{TARGET}",
        f"{NAN_TITLE}\n\n<{TARGET}>",
        f"```\n# {TARGET}\n```",
        f"> **helper wrote:**\n>\n> A NaN loss means that the gradients explode.\n\n[{NAN_TITLE}]({TARGET})",
    ],
)
def test_no_form_of_link_gives_its_target_away(mention):
    made = linked_set([*THREADS, thread(30, "Help", f"Before.\n\n{mention}\n\nAfter.", "No.")])
    assert made.qrels == {f"{SITE}/30": {f"{SITE}/8": 2}}
    text = made.queries[0].text.lower()
    assert not [word for word in ("loss", "nan", "epochs", "http", "example") if word in text]
    assert "before." in text and "after." in text


def test_a_link_to_a_stack_exchange_answer_leads_to_its_thread():
    target = replace(
        THREADS[5], answers=(Post("Transpose it.", "https://qa.example.org/a/77", accepted=True),)
    )
    asking = thread(
        30, "Help", "Why?", "[This](https://qa.example.org/a/77/123), not https://qa.example.org/a/6"
    )
    assert linked_set([target, asking]).qrels == {asking.id: {target.id: 2}}


def test_broken_links_and_brackets_cost_nothing_else():
    noise = "http://[::1 https://guide/t/1 " + "[" * 20_000 + "[a](" * 5_000
    assert len(linked_set([*THREADS, thread(30, "Help", f"{noise} {TARGET}", "No.")]).queries) == 1


def test_the_held_out_thread_would_come_first_and_is_in_no_result(bench):
    made = bench.build(LINKED)
    query = next(query for query in made.queries if query.held_out == f"{SITE}/20")
    runs = bench.runs(replace(made, queries=(query, replace(query, id="leaky", held_out=None))))
    assert set(runs) == {"tracefix", "faiss-alone", "bm25"}
    for run in runs.values():
        assert run["leaky"].thread_ids[0] == query.held_out
        assert query.held_out not in run[query.id].thread_ids
    assert len(runs["tracefix"][query.id].thread_ids) == len(runs["tracefix"]["leaky"].thread_ids) - 1


def test_the_real_corpus_gives_pairs_and_no_address(corpus_index):
    with closing(open_database(corpus_index)) as database:
        made = linked_set(database.threads())
    assert sum(map(len, made.qrels.values())) >= 150
    assert not [
        query.id for query in made.queries if "https://" in query.text or query.id in made.grades(query)
    ]
