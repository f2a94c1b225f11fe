"""A search's winner, ready to predict. The command, Python and MLflow all go through it, and so agree."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

from raysearch.errors import InputError, RaysearchError
from raysearch.loading import fingerprint, load_trainable
from raysearch.trainable import Predictor, Row, Trainable

FORMAT = 1
MANIFEST = "winner.json"
ROWS_AT_ONCE = 32


@dataclass(frozen=True)
class Recipe:
    trainable: str
    fingerprint: str
    data: str  # as JSON
    details: dict[str, Any]
    params: dict[str, Any]
    format: int = FORMAT


class Winner:
    def __init__(self, recipe: Recipe, files: Mapping[str, bytes], code_folder: str | None = None) -> None:
        if recipe.format > FORMAT:
            raise RaysearchError("this winner was stored by a newer raysearch; upgrade to open it")
        self.recipe, self.files, self._code_folder = recipe, files, code_folder

    @classmethod
    def read(cls, folder: Path) -> Winner:
        stored = json.loads((folder / MANIFEST).read_bytes())
        return cls(Recipe(**stored["recipe"]), {name: (folder / name).read_bytes() for name in stored["files"]})

    def bundle(self) -> dict[str, bytes]:
        """The files of a folder that `read` opens."""
        return {**self.files, MANIFEST: json.dumps({"recipe": asdict(self.recipe), "files": list(self.files)}).encode()}

    @cached_property
    def trainable(self) -> Trainable:
        return load_trainable(self.recipe.trainable, self._code_folder)

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """Takes a file's path, a DataFrame, or dicts; gives one dict for each row, in order."""
        return list(self.stream(inputs))

    def stream(self, inputs: Any) -> Iterator[dict[str, Any]]:
        for chunk in batched(self._rows(inputs), ROWS_AT_ONCE, strict=False):
            yield from self._predictor(chunk)

    @cached_property
    def _data(self) -> Any:
        return self.trainable.Data.model_validate_json(self.recipe.data)

    @cached_property
    def _predictor(self) -> Predictor:
        from raysearch.console import say

        if fingerprint(self.recipe.trainable, self.trainable) != self.recipe.fingerprint:
            say(f"{self.recipe.trainable} has been edited since this winner was trained.")
        return self.trainable.predictor(
            self._data, self.recipe.details, self.trainable.Params(**self.recipe.params), self.files
        )

    def _rows(self, inputs: Any) -> Iterator[Row]:
        if isinstance(inputs, str | Path):
            if not Path(inputs).is_file():
                raise InputError(f"there is no file {inputs}")
            return self.trainable.read_inputs(self._data, Path(inputs))
        given: Any = (
            json.loads(inputs.to_json(orient="records", double_precision=15)) if hasattr(inputs, "to_json") else inputs
        )
        given = [given] if isinstance(given, Mapping) else given
        return ((f"row {number}", row) for number, row in enumerate(given, 1))
