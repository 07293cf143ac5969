"""A segment on disk: a folder of NumPy arrays that is written once and then only memory-mapped."""

import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rag.errors import TracefixError

Array = NDArray[Any]
Segment = Mapping[str, Array]


class DamagedSegmentError(TracefixError):
    pass


def write_segment(folder: Path, segment: Segment) -> int:
    """Put the arrays safely on disk and return their checksum."""
    folder.mkdir(parents=True)
    for name, array in segment.items():
        with (folder / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
            # Python's own write names the cause when the disk is full; NumPy's does not.
            file.write(np.ascontiguousarray(array).reshape(-1).data)
            file.flush()
            os.fsync(file.fileno())
    _sync_folder(folder)
    _sync_folder(folder.parent)
    return _checksum(folder)


def read_segment(folder: Path, checksum: int) -> Segment:
    try:
        if _checksum(folder) == checksum:
            return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in _files(folder)}
    except FileNotFoundError:
        pass
    except OSError as error:
        raise TracefixError(f"Cannot read {folder}: {error.strerror}.") from error
    raise DamagedSegmentError(
        f"{folder} is damaged or missing. `tracefix rebuild` restores it from the stored threads."
    )


def owners(segments: Sequence[Segment]) -> Array:
    """For each thread number, the position of the newest segment that covers it, or -1."""
    owner = np.full(max((int(segment["covered"].max()) for segment in segments), default=0) + 1, -1, np.int16)
    for position, segment in enumerate(segments):
        owner[segment["covered"]] = position
    return owner


def ranges(starts: Array, ends: Array) -> Array:
    """All of `range(start, end)` for each pair, joined."""
    lengths = ends - starts
    joined: Array = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    return joined


def _files(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if path.suffix == ".npy" and not path.name.startswith(".")
    )


def _checksum(folder: Path) -> int:
    checksum = 0
    for path in _files(folder):
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return checksum


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
