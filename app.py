"""Starts the chat. `python app.py --help` lists its options."""

import sys

from rag.frontends.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
