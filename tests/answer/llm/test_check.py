import pytest

from rag.answer.llm.check import Flaw, check
from rag.answer.llm.claims import Claim, ClaimReader
from rag.answer.llm.prompt import Prompt

PROMPT = Prompt(
    "OutOfMemoryError: CUDA out of memory.\nFailing line: scores = net(images)",
    {
        1: "Validation keeps the autograd graph of every batch. Wrap the loop in `torch.no_grad()`.\n"
        "```python\nwith torch.no_grad():\n    scores = model(batch)\n```",
        3: "Reduce the batch size to 16. Do not call `empty_cache` in the training loop.\n"
        "Run `pip install gpustat` to watch the card, see https://example.org/memory.\n"
        "Log the running total with `loss.data[0]`.",
    },
)


def claims(text, step=1):
    reader = ClaimReader()
    return [claim for at in range(0, len(text), step) for claim in reader.feed(text[at : at + step])]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Wrap the validation loop in `torch.no_grad()` [1].", (1,)),
        ("To fix the error, reduce the batch size.", (3,)),
        ("Reduce the batch size [1][3].", (3,)),
        ("Run pip install gpustat to watch the card [3].", (3,)),
        ("Watch the card, see https://example.org/memory [3].", (3,)),
        ("Avoid calling `empty_cache` in the training loop [3].", (3,)),
        ("```python\nwith torch.no_grad():\n    scores = net(images)\n```", (1,)),
        ("Reduce the batch size [2].", Flaw.NO_SUCH_SOURCE),
        ("Reduce the batch size [1].", Flaw.UNSUPPORTED),
        ("Buy a bigger card with more memory [3].", Flaw.UNSUPPORTED),
        ("Do not reduce the batch size [3].", Flaw.UNSUPPORTED),
        ("Call `empty_cache` in the training loop [3].", Flaw.UNSUPPORTED),
        ("Reduce the batch size to 4 [3].", Flaw.INVENTED),
        ("Wrap the validation loop in torch.no_gradient [1].", Flaw.INVENTED),
        ("Wrap the validation loop in `torch.no_gra` [1].", Flaw.INVENTED),
        ("Run pip install card to watch the card [3].", Flaw.INVENTED),
        ("Run `pip install gpustat validation` to watch the card [3].", Flaw.INVENTED),
        ("Watch the card, see https://example.org/card [3].", Flaw.INVENTED),
        ("Watch the card, see [gpustat](https://example.org/mem) [3].", Flaw.INVENTED),
        ("```bash\npip install batch\n```", Flaw.INVENTED),
        ("```\nwith torch.no_grad():\n    scores = model.cuda(batch)\n```", Flaw.INVENTED),
        ("Log the running total with `loss.data[0]` [3].", Flaw.OUTDATED),
    ],
)
def test_verdicts(text, verdict):
    (claim,) = claims(f"{text}\n")
    assert check(claim, PROMPT) == verdict


@pytest.mark.parametrize("step", [1, 4, 1000])
def test_claims_do_not_depend_on_how_the_reply_arrives(step):
    reply = (
        "<think>Hmm. So.</think>\n1. Use `a. B[1]` and x[2] here. [1] Then rest [2, 3].\n"
        "- Fine at [1, 128] (source 4).\n```py\nx = 1\n```\nCut off in the mid"
    )
    assert claims(reply, step) == [
        Claim("Use `a. B[1]` and x[2] here.", (1,)),
        Claim("Then rest.", (2, 3)),
        Claim("Fine at [1, 128].", (4,)),
        Claim("x = 1", language="py"),
    ]
