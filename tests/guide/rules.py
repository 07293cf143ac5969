"""What a note of the guide must look like, and what its programs must do."""

import ast
import re
import sys
from functools import cache
from importlib.metadata import version

TORCH_RELEASE = ".".join(version("torch").split(".")[:2])

_PROBES = {
    "gpu": "torch.cuda.is_available()",
    "multi-gpu": "torch.cuda.device_count() > 1",
    "mps": "torch.backends.mps.is_available()",
}
# Deliberately not the product's parser, which these programs go on to test.
_VARYING = [
    (re.compile(r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")"""), "NAME"),
    (re.compile(r"(?<![\w/])(?:[A-Z]:\\|\.{0,2}/)[\w.\\/-]+"), "PATH"),
    (re.compile(r"0x[0-9a-f]+|-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"), "0"),
    (re.compile(r"0(?:(?:, ?| ?x ?)0)+"), "0"),
    (re.compile(r"NAME(?:, NAME)+"), "NAME"),
    (re.compile(r"[(\[]0?,?[)\]]"), "SHAPE"),
    (re.compile(r"\s+"), " "),
]


@cache
def can_run(needs, runner):
    if needs in _PROBES:
        return runner.run(f"import torch\nassert {_PROBES[needs]}").status == 0
    return needs is None or (needs == "windows" and sys.platform == "win32")


def record_of(note):
    return {"fingerprint": note.fingerprint, "torch": TORCH_RELEASE}


def general_form(text):
    for pattern, placeholder in _VARYING:
        text = pattern.sub(placeholder, text)
    return text.strip()


def messages_in(stderr, note):
    printed = general_form(stderr)
    return [message for message in note.messages if general_form(message) in printed]


def form_problems(slug, note):
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", slug):
        yield "the file's name must be lower-case words joined by hyphens"
    if not note.messages and not 4 <= len(note.asked_as) <= 8:
        yield "a note without messages needs 4 to 8 `asked_as` lines"
    if any("\n" in message for message in note.messages):
        yield "each message must be one line"
    if re.search(r"\btested on\b", note.body, re.IGNORECASE):
        yield "only the record may say that a note is tested"

    meaning, *causes = re.split(r"^## .*", note.body, flags=re.MULTILINE)
    if not meaning.strip():
        yield "it must open with what the error means"
    if not 1 <= len(causes) <= 4:
        yield "it must have 1 to 4 causes"
    allowed = [["broken", "fixed"], ["fixed"]] if note.needs == "setup" else [["broken", "fixed"]]
    for number, cause in enumerate(causes, 1):
        if re.findall(r"^```\w+ (broken|fixed)$", cause, re.MULTILINE) not in allowed:
            yield f"cause {number} must have one broken program and then one fixed"
        if not cause.partition("```")[0].strip():
            yield f"cause {number} must be explained before its programs"
    for program in note.programs:
        yield from _program_problems(program, note)


def _program_problems(program, note):
    if program.language != "python":
        if note.needs != "setup":
            yield f"only a `setup` note may have a program in {program.language}"
        return
    try:
        asserts = any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(program.code)))
    except SyntaxError as error:
        yield f"a {program.role} program is not Python: {error}"
        return
    if not asserts and note.needs != "setup" and (program.role == "fixed" or not note.messages):
        yield f"a {program.role} program asserts nothing"


def run_programs(note, runner):
    """Each program with its outcome. Those for special hardware get a new Python, which drivers prefer."""
    return [(program, runner.run(program.code, fresh=note.needs is not None)) for program in note.programs]


def run_problems(note, runs):
    for index, (program, outcome) in enumerate(runs):
        if problem := _run_problem(note, program, outcome):
            yield f"the {program.role} program of cause {index // 2 + 1} {problem}:\n{outcome.stderr[-1500:]}"


def _run_problem(note, program, outcome):
    given = messages_in(outcome.stderr, note)
    if outcome.status is None:
        return "ran out of time"
    if program.role == "broken" and note.messages:
        return None if given else "gave none of the note's messages"
    if outcome.status != 0:
        return f"ended with status {outcome.status}"
    return "still gives the note's message" if given else None
