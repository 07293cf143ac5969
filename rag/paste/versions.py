"""The versions that a paste gives away."""

import re

_PATTERNS = {
    name: [re.compile(pattern) for pattern in patterns]
    for name, patterns in {
        "torch": [
            r"(?<![a-z])(?<![a-z][_-])(?:py)?torch(?:\.__version__| version)?(?: is)?[ :=v'-]{1,4}"
            r"([0-2]\.\d{1,2}(?:\.\d)?)\b"
        ],
        "cuda": [
            r"cuda(?: used to build pytorch| version|toolkit| toolkit)?[ :=v-]{1,3}(\d{1,2}\.\d)\b",
            r"\+cu(\d{1,2})(\d)\b",
        ],
        "python": [
            r"(?<![a-z])(?<![a-z][_-])python(?: version:)? ?([23]\.\d{1,2})\b",
            r"python(3)(\d{1,2})[\\/]",
        ],
        "gpu_arch": [r"cuda capability (sm_\d{2,3})\b"],
    }.items()
}
# nvidia-smi shows the newest CUDA that the driver can run, not one that is installed.
_DRIVERS_CUDA = re.compile(r"driver version: [\d.]{1,20} {1,20}cuda version: [\d.]{1,6}")


def read_versions(text: str) -> dict[str, str]:
    text = _DRIVERS_CUDA.sub("", text.lower())
    versions = {}
    for name, patterns in _PATTERNS.items():
        if found := next(filter(None, (pattern.search(text) for pattern in patterns)), None):
            versions[name] = ".".join(found.groups())
    return versions
