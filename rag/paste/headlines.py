"""The line that states an error, and how much that kind of line tells about the cause."""

import re
from dataclasses import dataclass
from enum import IntEnum


class Weight(IntEnum):
    WARNING = 0
    WRAPPER = 1  # only says that something else failed
    LOGGED = 2  # a logger's or a tool's own word
    CONSEQUENCE = 3  # follows from a failure elsewhere, if there is one
    KILLED = 4  # a launcher's word that a process died without a message
    NATIVE = 5  # the compiler, a driver, the scheduler
    EXCEPTION = 6
    KERNEL_ASSERTION = 7  # the true cause behind "device-side assert triggered"


@dataclass(frozen=True, slots=True)
class Headline:
    type: str
    message: str
    weight: Weight
    start: int  # what stands before this is prose, or a frame's code


# A quick test that spares most lines all the patterns below.
_MAY_BE_ONE = re.compile(
    r": |rror|ERROR|xception|NCCL|ssert|ailed|FATAL|illed|oom.kill|fault|dumped|CANCELLED"
    r"|Interrupt|Iteration|Empty|Warning|out of mem|compatible|ndefined"
)
_MODULES = r"(?:[a-z_]\w{0,40}\.){0,8}"
_TYPE = r"(?:_?[A-Z]\w{0,60}(?:Error|Exception|Warning|Failed|Interrupt)|Exception|StopIteration|Unsupported)"
_EXCEPTION = re.compile(rf"(?<![\w/\\-]){_MODULES}(?P<type>{_TYPE})(?:\*\*)? ?:(?!:)\s*")
# A class with any name counts when it opens the line together with its module.
_QUALIFIED_EXCEPTION = re.compile(rf"\s*[a-z_]\w{{1,40}}\.{_MODULES}(?P<type>[A-Z][a-z]+[A-Z]\w{{1,60}}): ")
_ANY_CLASS = re.compile(
    rf"{_MODULES}(?P<type>(?<=\.)[A-Za-z_]\w{{2,60}}|[A-Z][A-Za-z0-9]{{0,30}}[a-z][A-Z]\w{{1,40}}): "
)
_BARE_EXCEPTION = re.compile(rf"\s*{_MODULES}(?P<type>{_TYPE}|(?<=queue\.)Empty)$")
_SPACED_EXCEPTION = re.compile(r"\b(?P<name>Runtime|Value|Type|Attribute|Index|Import) ?[Ee]rror ?[:-]\s*")
_SOURCE_CODE = re.compile(r"\s*(?:except|class|def|raise|#)(?:\s|$)")
_RULES = [
    (weight, re.compile(pattern))
    for weight, pattern in [
        (Weight.KERNEL_ASSERTION, r"thread: ?\[[\d, ]{1,30}\]:? (?P<message>Assertion .*)"),
        (Weight.EXCEPTION, r"\bwhat\(\):\s+(?P<message>.*)"),
        (Weight.CONSEQUENCE, r"(?P<message>Watchdog caught collective operation timeout.*)"),
        (Weight.NATIVE, r"(?P<message>Assertion [`'].{1,300}failed.*)"),
        (Weight.LOGGED, r"\bNCCL WARN (?P<message>.*)"),
        (Weight.NATIVE, r"\*\*\* (?P<message>(?:JOB|STEP) \S+ ON \S+ CANCELLED.{0,80}?)(?: \*\*\*|$)"),
        (Weight.NATIVE, r"(?P<message>Detected \d+ oom.kill event.*|Out of memory: Kill.*)"),
        (
            Weight.NATIVE,
            r"(?:[\w)] ?: |^nvcc |^)(?:fatal error(?: C\d+)?|fatal|error"
            r"(?: ?\[?[A-Z]\d+\]?)?) *: (?P<message>.+)",
        ),
        (Weight.NATIVE, r"(?P<message>(?:undefined reference to|undefined symbol:|OMP: Error) .*)"),
        (Weight.NATIVE, r"(?P<message>\b(?:CUDA|cuDNN|NCCL|cuda runtime) error(?: \(\d+\))? ?: .*)"),
        (Weight.NATIVE, r"(?P<message>\bCUDA out of memory\. Tried.*|Failed to initialize NVML.*)"),
        (Weight.NATIVE, r"^(?P<message>nccl[A-Z]\w+: .*|NVIDIA-SMI has failed.*)"),
        (Weight.NATIVE, r"(?P<message>\S+ with CUDA capability sm_\d+ is not compatible.*)"),
        (
            Weight.CONSEQUENCE,
            r"(?P<message>Segmentation fault|Bus error|Illegal instruction)(?: \(core dumped\)|$)",
        ),
        (Weight.CONSEQUENCE, r"(?:^|\d )(?P<message>Killed)(?:$|  )"),
        (Weight.KILLED, r"\btraceback : (?P<message>Signal \d+ \(SIG(?!TERM)\w+\) received).*"),
        (Weight.KILLED, r"\bexitcode {0,4}: (?P<message>-(?:9|11|7)) "),
        (Weight.LOGGED, r"(?:^|[\s\[])(?:ERROR|FATAL|CRITICAL)\b\]?[\s:|-]+(?P<message>\S.{8,})"),
        (Weight.LOGGED, r"^\s*(?:\w+ )?Error ?: (?P<message>\S+ \S+ \S.*)"),
    ]
]
_SIGKILL = "Signal 9 (SIGKILL) received"
_SIGNALS = {"Killed": _SIGKILL, "-9": _SIGKILL, "-11": "Signal 11 (SIGSEGV) received", "-7": "Bus error"}
_WRAPPER_TYPES = {
    "BackendCompilerFailed",
    "CalledProcessError",
    "ChildFailedError",
    "Empty",
    "KeyboardInterrupt",
    "ProcessRaisedException",
    "SignalException",
}
_WRAPPER = re.compile(
    r"Caught \w+ in |Traceback \(most|Error building extension|Error compiling objects|failed \(exitcode"
    r"|The following operation failed in the TorchScript|command .{1,200} failed with exit|subprocess-exited"
    r"|ld returned \d exit|\S+ tasks? [\d,-]+: (?:Exited with|Terminated)"
)
_CONSEQUENCE = re.compile(
    r"collective operation timeout|Connection (?:reset|closed) by (?:peer|remote)|Broken pipe|Socket Timeout"
    r"|communicator was aborted|Timed out waiting|exited unexpectedly|remote process exit|ncclRemoteError"
    r"|terminated with (?:exit code|signal)|NCCL operations have failed or timed out"
)


def read_headline(text: str) -> Headline | None:
    if not _MAY_BE_ONE.search(text) or _SOURCE_CODE.match(text):
        return None
    if found := _QUALIFIED_EXCEPTION.match(text) or _EXCEPTION.search(text) or _BARE_EXCEPTION.match(text):
        # Launchers and libraries put their own type in front of the one that was raised.
        innermost = found
        while inner := _EXCEPTION.match(text, innermost.end()):
            innermost = inner
        return _headline(innermost["type"], text[innermost.end() :], Weight.EXCEPTION, found.start())
    for weight, rule in _RULES:
        if found := rule.search(text):
            return _headline("", _SIGNALS.get(found["message"], found["message"]), weight, found.start())
    if found := _SPACED_EXCEPTION.search(text):
        return _headline(f"{found['name']}Error", text[found.end() :], Weight.EXCEPTION, found.start())
    return None


def read_any_class(text: str) -> Headline | None:
    """For the line below a frame, where a name such as `socket.gaierror` can only be an exception's."""
    found = _ANY_CLASS.match(text)
    return _headline(found["type"], text[found.end() :], Weight.EXCEPTION, 0) if found else None


def weigh(kind: str, message: str, weight: Weight) -> Weight:
    if kind.endswith("Warning"):
        return Weight.WARNING
    if kind in _WRAPPER_TYPES or _WRAPPER.match(message):
        return Weight.WRAPPER
    return min(weight, Weight.CONSEQUENCE) if _CONSEQUENCE.search(message) else weight


def _headline(kind: str, message: str, weight: Weight, start: int) -> Headline:
    return Headline(kind, message.strip(), weigh(kind, message, weight), start)
