"""Takes user names, home folders, addresses and secrets out of a text that is to leave the machine."""

import re

_SEPARATOR = r"[/\\]{1,4}"
_HOME = re.compile(
    rf"(?:\b[A-Za-z]:|/mnt/[a-z]|/usr|/export)?{_SEPARATOR}"
    rf"(?:home\d?|homes|users?|Documents and Settings|scratch|media){_SEPARATOR}"
    # A name has spaces only if more of the path follows it.
    r"(?P<name>[\w.@-]{1,64}+(?: [\w.-]{1,32}){1,2}(?=\\|/)|[\w.@-]{1,64})",
    re.IGNORECASE,
)
# An e-mail address or a shell prompt, but not what is plainly a product of matrices.
_LOGIN = re.compile(r"(?<![\w.+-])(?P<name>[A-Za-z][\w.+-]{1,63})@(?!self\.)\w[\w.-]{1,100}+(?<!\.T)(?!\()")
_ORDINARY_NAMES = {
    "user",
    "root",
    "admin",
    "data",
    "model",
    "test",
    "torch",
    "python",
    "cuda",
    "train",
    "self",
}
_SECRETS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\w+/=\s]*+(?:-----END [A-Z ]{0,41}-----)?", "<secret>"),
        (r"(?<=://)[^\s/@]{1,300}@", "<secret>@"),
        (r"(?<=[\w/])\?[\w.-]{1,60}=[^\s'\")]*", "?<secret>"),
        (r"\b(Bearer|Basic) (?=[\w.+/=-]{0,40}[\dA-Z=])[\w.+/=-]{8,}", r"\1 <secret>"),
        (
            r"(?i)((?:token|secret|passw(?:or)?d|pwd|(?:api|access|secret|private|account)[ _-]?key)"
            r"(?:['\"]?\]? ?[=:] ?))(?:'[^'\n]{1,300}'|\"[^\"\n]{1,300}\"|[^\s,;)'\"]+)",
            r"\1<secret>",
        ),
        (r"(?i)(--[\w-]{0,20}(?:token|password|key|secret) )\S+", r"\1<secret>"),
        (r"\b(?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza|eyJ)[\w.-]{16,}", "<secret>"),
        # Long runs of letters and digits, though not the mangled names of C++.
        (r"(?<!\w)(?!_Z)(?=[A-Za-z]{0,40}\d)[A-Za-z\d]{32,}(?!\w)", "<secret>"),
        (r"(?<![\w.=-])(?!127\.|0\.0\.)(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)", "<address>"),
    ]
]
_MOST_NAMES = 20


def redacted(text: str, whole_paste: str = "") -> str:
    """A name that the whole paste gives away, in a home path or a prompt, is removed wherever it stands."""
    known = f"{text}\n{whole_paste}"
    names = dict.fromkeys(found["name"] for pattern in (_HOME, _LOGIN) for found in pattern.finditer(known))
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    text = _LOGIN.sub("<user>@<host>", _HOME.sub("~", text))
    for name in list(names)[:_MOST_NAMES]:
        if len(name) > 2 and name.lower() not in _ORDINARY_NAMES:
            text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "<user>", text, flags=re.IGNORECASE)
    return text
