"""Fits rag/search/weights.json on an index of the corpus, and prints the cross-validated figures."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from eval.data import RESULTS, print_table, save
from eval.ranker.fitting import fit
from eval.ranker.labelled import labelled, written
from eval.ranker.lists import Candidates, Lister
from eval.ranker.recipes import RECIPES, keywords_only
from eval.ranker.training import thread_sets
from eval.ranker.validation import ablation, calibrations, guide_coverage
from rag.encoders.encoder import load_encoder
from rag.search.model import WEIGHTS_FILE, Model, fitted_models, model_name
from rag.settings import EncoderSettings
from rag.store.reader import open_snapshot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index", type=Path, required=True, help="an index of the corpus")
    corpus = open_snapshot(parser.parse_args().index)
    listers = {True: Lister(load_encoder(EncoderSettings())), False: Lister(None)}
    models: dict[str, Model] = {}

    def fit_and_save(source: str, lists: Sequence[Candidates], has_vectors: bool) -> None:
        for has_error in (True, False):
            recipe = RECIPES[source, has_error] if has_vectors else keywords_only(RECIPES[source, has_error])
            name = model_name(source, has_error=has_error, has_vectors=has_vectors)
            models[name] = fit([one for one in lists if one.has_error == has_error], recipe)
        save({name: asdict(model) for name, model in models.items()}, WEIGHTS_FILE)
        fitted_models.cache_clear()

    with thread_sets(corpus, listers[False].guide) as asked_of:
        sets = {query_set.name: query_set for query_set, _ in asked_of}
        of_notes = (labelled("note", corpus.database), written(), sets["foreign"])
        notes, threads = {}, {}
        for has_vectors, lister in listers.items():
            notes[has_vectors] = [one for asked in of_notes for one in lister.notes(asked)]
            # First, as the best note shapes the search for threads.
            fit_and_save(
                "notes", [one for one in notes[has_vectors] if one.query.kind != "judged"], has_vectors
            )
            threads[has_vectors] = [one for pair in asked_of for one in lister.threads(*pair)]
            fit_and_save("threads", threads[has_vectors], has_vectors)
        unaided = [one for pair in asked_of for one in listers[True].threads(*pair, background=False)]

    note_models = {
        error: models[model_name("notes", has_error=error, has_vectors=True)] for error in (True, False)
    }
    coverage = guide_coverage(
        [one for one in notes[True] if one.query.kind == "judged"], sets["judged"], note_models
    )
    parts = ablation(threads[True], unaided, sets)
    save(
        {"ablation": parts, "guide": coverage, "calibration": calibrations(threads[True], sets)},
        RESULTS / "ranker.json",
    )
    print_table(parts)
    print_table(coverage)


if __name__ == "__main__":
    main()
