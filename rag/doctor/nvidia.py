"""Which of NVIDIA's cards, drivers and CUDA releases go together."""

import re

from rag.doctor.machine import Gpu, Version

# The first driver of each major release. From CUDA 11 on, it also runs that release's later minor ones.
FIRST_DRIVER = {13: 580, 12: 525, 11: 450, 10: 410, 9: 384}

# Reports give a card's name but not its compute capability. The first pattern that fits counts.
_CAPABILITIES = [
    (re.compile(rf"\b(?:{pattern})", re.IGNORECASE), capability)
    for pattern, capability in [
        (r"RTX 50[5-9]0|RTX PRO \d{3,4}\b", (12, 0)),
        (r"G?B[123]00\b", (10, 0)),
        (r"G?H(?:100|200|800|20)\b", (9, 0)),
        (r"RTX 40[5-9]0|RTX \d{3,4} Ada|L4\b|L40S?\b", (8, 9)),
        (r"RTX 30[5-9]0|RTX A\d{3,4}\b|A10G?\b|A40\b|A16\b", (8, 6)),
        (r"A100\b|A800\b|A30\b", (8, 0)),
        (r"RTX 20[678]0|GTX 16[356]0|T4\b|TITAN RTX|Quadro RTX", (7, 5)),
        (r"V100S?\b|TITAN V\b", (7, 0)),
        (r"GTX? 10[3-8]0|P40?\b|TITAN Xp|Quadro P\d{3,4}\b", (6, 1)),
        (r"P100\b", (6, 0)),
        (r"GTX 9[5-8]0\b|Tesla M[46]0\b", (5, 2)),
        (r"K80\b", (3, 7)),
        (r"Tesla K[24]0", (3, 5)),
    ]
]


def gpu_named(name: str) -> Gpu:
    return Gpu(
        name, next((capability for pattern, capability in _CAPABILITIES if pattern.search(name)), None)
    )


def first_cuda_for(capability: Version) -> Version | None:
    """The oldest CUDA whose builds run on such a card, if not all do."""
    for card, cuda in [((10, 0), (12, 8)), ((9, 0), (11, 8)), ((8, 0), (11, 0))]:
        if capability >= card:
            return cuda
    return None


def oldest_card_for(cuda: Version, torch: Version) -> Version:
    """The lowest capability that PyTorch's own builds have kernels for."""
    if cuda >= (13, 0) or (cuda >= (12, 8) and torch >= (2, 13)):
        return (7, 5)
    if cuda >= (12, 8) and torch >= (2, 8):
        return (7, 0)
    return (5, 0) if cuda >= (12, 0) else (3, 0)


def runs_on(architecture: str, capability: Version) -> bool:
    """Machine code (sm_86) runs on later cards of its generation; PTX (compute_86) on all later ones."""
    target = divmod(int(re.sub(r"\D", "", architecture) or 0), 10)
    return target <= capability and (architecture.startswith("compute") or target[0] == capability[0])
