"""The one exception that users are meant to catch."""


class TracefixError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""
