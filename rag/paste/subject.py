"""What tells apart two errors with one template: what they are about, and which way a mismatch goes."""

import re

_NAME = re.compile(r"'([A-Za-z_][\w.:]{0,80})'|, not ([\w.]{1,80})$|\b(\w{1,60})\(\)")
_KIND = re.compile(
    r"(?P<cuda>\b(?:cuda|gpu))|(?P<cpu>\bcpu|torch\.(?=\w{1,8}tensor))|(?P<mps>\bmps)"
    r"|(?P<double>double|float64)|(?P<half>half|b?float16)|(?P<float>float)"
    r"|(?P<long>\blong(?:\b|tensor)|int64)|(?P<byte>\bbyte(?:\b|tensor)|unsigned char|uint8)"
    r"|(?P<int>\bint(?:\b|32|tensor))|(?P<bool>\bbool)"
)
_DEVICES = {"cuda", "cpu", "mps"}


def quoted_names(message: str) -> list[str]:
    """The classes, attributes, arguments and functions that a message names."""
    names = ("".join(groups).rpartition(".")[2].lower() for groups in _NAME.findall(message))
    return list(dict.fromkeys(filter(None, names)))


def tensor_kinds(message: str) -> list[str]:
    """The devices, or else the dtypes, that a message sets against each other, in its order."""
    kinds = dict.fromkeys(str(found.lastgroup) for found in _KIND.finditer(message.lower()))
    devices = [kind for kind in kinds if kind in _DEVICES]
    dtypes = [kind for kind in kinds if kind not in _DEVICES]
    return next((group for group in (devices, dtypes) if len(group) > 1), [])
