"""`python -m rag`, for where the `tracefix` command is not on the PATH."""

from rag.frontends.cli import main

main()
