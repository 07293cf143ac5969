"""Command line, chat, notebook and MCP: thin layers over the retriever."""
