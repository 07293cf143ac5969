"""tracefix rebuild"""

from rag.errors import TracefixError
from rag.frontends.commands.options import Config, Index
from rag.frontends.console import counted, progress_bar, say
from rag.settings import Settings, index_folder


def rebuild(index: Index = None, config: Config = None) -> None:
    """Finish or repair the index, or move it to another model.

    It works from the threads that the index keeps, so it needs none of the original files. The model is
    the config's, else the index's own.
    """
    from rag.ingest.writer import IndexWriter
    from rag.store.reader import open_database
    from rag.store.summary import summarize

    settings, folder = Settings.load(config), index_folder(index)
    if (database := open_database(folder)) is None:
        raise TracefixError(f"There is no index in {folder}. Make one with: tracefix add PATH")
    database.close()
    with progress_bar() as progress, IndexWriter.open(folder, settings.encoder, progress) as writer:
        writer.rebuild()
    summary = summarize(folder)
    say(f"{counted(summary.threads, 'thread')} indexed with {summary.model}.")
