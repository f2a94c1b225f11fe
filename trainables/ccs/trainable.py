"""CCS-MC as a raysearch trainable. torch is imported only where a worker needs it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from raysearch.errors import InputError
from raysearch.storage import Location
from raysearch.trainable import Predictor, Prepared, Row, Scores, Trainable
from raysearch.trial import Trial
from trainables.ccs.fields import Data, Params

if TYPE_CHECKING:
    from raysearch.cache import Cache
    from trainables.ccs.activations import Activations


class CCS(Trainable):
    Data = Data
    Params = Params
    version = 1
    gpus = 0.25
    cohort_size = 4
    inputs: ClassVar[dict[str, Any]] = {"passage": str | None, "question": str, "options": list[str]}
    outputs: ClassVar[dict[str, Any]] = {"answer": str, "probability": float}
    prune: ClassVar[dict[str, Any]] = {"after": 2}

    def check(self, data: Any, values: Mapping[str, Sequence[Any]]) -> None:
        from trainables.hub import find_model

        data.wording.check()
        depth = find_model(data.model, data.revision).depth
        for layer in values.get("layer", []):
            if not 1 <= abs(layer) <= depth:
                raise InputError(f"params.layer = {layer}: {data.model} has layers 1 to {depth}, or -1 to -{depth}")

    def prepare(self, data: Any, cache: Cache) -> Prepared:
        from trainables.ccs.preparation import prepare

        return prepare(data, cache)

    def load(self, data: Any, prepared: Prepared, cache: Location) -> Activations:
        from trainables.ccs.activations import Activations

        return Activations(prepared, cache)

    def fuse_key(self, params: Any) -> Hashable:
        return params.batch_size

    def train(self, loaded: Activations, trial: Trial) -> None:
        self.train_fused(loaded, [trial])

    def train_fused(self, loaded: Activations, trials: Sequence[Trial]) -> None:
        from trainables.ccs.training import train

        train(loaded, trials)

    def test(self, loaded: Activations, params: Any, files: Mapping[str, bytes]) -> Scores | None:
        if not loaded.column("test_questions", "id"):
            return None
        from trainables.ccs.scoring import score_test

        return score_test(loaded, params, files)

    def predictor(self, data: Any, details: dict[str, Any], params: Any, files: Mapping[str, bytes]) -> Predictor:
        from trainables.ccs import prediction

        return prediction.Predictor(data.columns, details, params.layer, files)

    def read_inputs(self, data: Any, file: Path) -> Iterator[Row]:
        from trainables.ccs.data.sources import read_new

        return read_new(file, data.columns)
