"""The readers as a raysearch trainable. torch is imported only where a worker needs it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from raysearch.storage import Location
from raysearch.trainable import Predictor, Prepared, Row, Scores, Trainable
from raysearch.trial import Trial
from trainables.reader.fields import Data, Params

if TYPE_CHECKING:
    from raysearch.cache import Cache
    from trainables.reader.dataset import Dataset


class Reader(Trainable):
    Data = Data
    Params = Params
    version = 1
    inputs: ClassVar[dict[str, Any]] = {"context": str, "question": str}
    outputs: ClassVar[dict[str, Any]] = {"answer": str, "probability": float}
    # Early on, F1 favours the models that have learned nothing and always abstain.
    prune: ClassVar[dict[str, Any]] = {"minimize": "val/nll"}
    finals: ClassVar[dict[str, int]] = {"top": 2, "seeds": 2}

    def prepare(self, data: Any, cache: Cache) -> Prepared:
        from trainables.reader.preparation import prepare

        return prepare(data, cache)

    def load(self, data: Any, prepared: Prepared, cache: Location) -> Dataset:
        from trainables.reader.dataset import Dataset

        return Dataset(prepared, cache)

    def train(self, loaded: Dataset, trial: Trial) -> None:
        from trainables.reader.training import Training

        Training(loaded, trial).run()

    def test(self, loaded: Dataset, params: Any, files: Mapping[str, bytes]) -> Scores:
        from trainables.reader.scoring import score_test

        return score_test(loaded, params, files)

    def predictor(self, data: Any, details: dict[str, Any], params: Any, files: Mapping[str, bytes]) -> Predictor:
        from trainables.reader import prediction

        return prediction.Predictor(details, params, files)

    def read_inputs(self, data: Any, file: Path) -> Iterator[Row]:
        from trainables.reader.squad import read_any

        return read_any(file)
