"""The versions that a paste gives away."""

import re

_PATTERNS = {
    name: [re.compile(pattern) for pattern in patterns]
    for name, patterns in {
        "torch": [
            r"(?<![a-z])(?:py)?torch(?:\.__version__| version)?(?: is)?[ :=v'-]{1,4}"
            r"([0-2]\.\d{1,2}(?:\.\d)?)\b"
        ],
        "cuda": [
            r"cuda(?: used to build pytorch| version|toolkit| toolkit)?[ :=v-]{1,3}(\d{1,2}\.\d)\b",
            r"\+cu(\d{1,2})(\d)\b",
        ],
        "python": [r"python(?: version:)? ?([23]\.\d{1,2})\b", r"python(3)(\d{1,2})[\\/]"],
        "gpu_arch": [r"cuda capability (sm_\d{2,3})\b"],
    }.items()
}


def read_versions(text: str) -> dict[str, str]:
    text = text.lower()
    versions = {}
    for name, patterns in _PATTERNS.items():
        if found := next(filter(None, (pattern.search(text) for pattern in patterns)), None):
            versions[name] = ".".join(found.groups())
    return versions
