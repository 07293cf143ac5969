"""Run notes of the guide and record those that pass: python -m tests.guide.check [SLUG...]"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from filelock import FileLock

from rag.errors import TracefixError
from rag.sources.notes import GUIDE_FOLDER, TESTED_FILE, parse_note, read_tested
from tests.guide.rules import can_run, form_problems, record_of, run_problems, run_programs
from tests.guide.runner import Runner


def update_record(changes):
    """Merge in the entries; None, or a note that is gone, removes one."""
    with FileLock(Path(tempfile.gettempdir(), "tracefix-guide-record.lock")):
        merged = sorted((read_tested() | changes).items())
        kept = [(slug, entry) for slug, entry in merged if entry and (GUIDE_FOLDER / f"{slug}.md").exists()]
        lines = ",\n".join(f"  {json.dumps(slug)}: {json.dumps(entry)}" for slug, entry in kept)
        draft = TESTED_FILE.with_suffix(".tmp")
        draft.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8", newline="\n")
        draft.replace(TESTED_FILE)


def check(slug, runner):
    """Whether the note was run, and its problems. Only a pass, here or where it can run, stays on record."""
    try:
        note = parse_note((GUIDE_FOLDER / f"{slug}.md").read_text(encoding="utf-8"), slug=slug)
    except (OSError, TracefixError) as error:
        return False, [str(error)]
    problems = list(form_problems(slug, note))
    if problems or not can_run(note.needs, runner):
        if read_tested().get(slug, {}).get("fingerprint") != note.fingerprint:
            update_record({slug: None})
        return False, problems
    problems = list(run_problems(note, run_programs(note, runner)))
    update_record({slug: None if problems else record_of(note)})
    return True, problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slugs", nargs="*", help="slugs or paths of notes; all of them if left out")
    slugs = [Path(name).stem for name in parser.parse_args().slugs or sorted(GUIDE_FOLDER.glob("*.md"))]
    failures = 0
    with Runner() as runner:
        for slug in slugs:
            started = time.monotonic()
            ran, problems = check(slug, runner)
            verdict = "FAILED" if problems else "passed" if ran else "not run"
            print(
                f"{verdict:8}{slug} ({time.monotonic() - started:.1f} s)", *problems, sep="\n  ", flush=True
            )
            failures += bool(problems)
    print(f"{failures} of {len(slugs)} notes failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
