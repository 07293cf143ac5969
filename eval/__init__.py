"""The project's benchmarks. Each is run from a checkout as `python -m eval.NAME`."""
