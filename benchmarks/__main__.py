"""Runs the named benchmarks, or all of them: `python -m benchmarks probes search`."""

import importlib
import sys

import raysearch  # noqa: F401  silences the libraries

ALL = ["probes", "extraction", "memory", "reader", "search", "first_score", "overhead", "commands", "scale", "soak"]

for name in sys.argv[1:] or ALL:
    if name not in ALL:
        sys.exit(f"choose from: {', '.join(ALL)}")
    importlib.import_module(f"benchmarks.{name}").main()
