"""The guide's own index. It lives in a cache, so an upgrade or a read-only index needs nothing."""

import atexit
import hashlib
import logging
import shutil
import tempfile
from pathlib import Path

from rag.encoders.encoder import Encoder
from rag.encoders.space import Space
from rag.settings import cache_folder
from rag.sources.notes import GUIDE_FOLDER, read_guide

_log = logging.getLogger(__name__)

# The index depends on the notes and on the code that digests them.
_INPUTS = ("guide/*.*", "sources/notes.py", "paste/*.py", "ingest/*.py", "store/*.py")


def guide_index(encoder: Encoder | None) -> Path:
    """The folder of the guide's index for this encoder, built on first use."""
    folder = cache_folder() / f"guide-{Space.of(encoder).key if encoder else 'keywords'}-{_content_key()}"
    if folder.is_dir():
        return folder
    _log.info("Indexing the built-in guide. This happens once.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=folder.parent))
    except OSError:
        _log.warning(
            "%s is not writable, so the guide is indexed at each start. Set TRACEFIX_CACHE.", folder.parent
        )
        draft = Path(tempfile.mkdtemp(prefix="tracefix-guide-"))
    atexit.register(shutil.rmtree, draft, ignore_errors=True)
    _build(draft, encoder)
    try:
        return draft.rename(folder)
    except OSError:
        # Another process was quicker, or there is no cache.
        return folder if folder.is_dir() else draft


def _build(folder: Path, encoder: Encoder | None) -> None:
    from rag.ingest.indexing import index_keywords
    from rag.ingest.writer import IndexWriter, no_progress

    with IndexWriter.open(folder, encoder) as writer:
        writer.save(read_guide())
        if encoder:
            writer.index()
        else:
            index_keywords(writer.database, no_progress)


def _content_key() -> str:
    digest = hashlib.sha256()
    for pattern in _INPUTS:
        for path in sorted(GUIDE_FOLDER.parent.glob(pattern)):
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:12]
