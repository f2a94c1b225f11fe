"""The Mnemonic Reader and BiDAF: they find an answer in a passage, or say that it has none."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "Reader":  # imported on demand, so that the numeric modules need none of the service's libraries
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import importlib

    return importlib.import_module("trainables.reader.trainable").Reader
