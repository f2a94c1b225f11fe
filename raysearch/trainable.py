"""The contract between the service and what it tunes."""

import inspect
import json
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict

from raysearch.errors import InputError
from raysearch.storage import Location
from raysearch.trial import Trial

if TYPE_CHECKING:
    from raysearch.cache import Cache

Row = tuple[str, dict[str, Any]]  # words that point to an input, for error messages, and its fields
Predictor = Callable[[Sequence[Row]], list[dict[str, Any]]]


class Fields(BaseModel):
    """The base of a trainable's `Data` and `Params`: typed, documented keys of the search file."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


class AnyFields(Fields):
    model_config = ConfigDict(extra="allow")


@dataclass(frozen=True)
class Prepared:
    """What `prepare` hands to `load`. All of it is JSON."""

    files: dict[str, list[str]] = field(default_factory=dict)  # names that the cache gave out
    details: dict[str, Any] = field(default_factory=dict)
    fingerprint: str = ""  # of the examples; a search refuses to resume on others
    notes: list[str] = field(default_factory=list)  # what a reader of the result should know


@dataclass(frozen=True)
class Scores:
    """The test split, example by example. The service takes means and intervals, leaving out NaN."""

    metrics: Mapping[str, Sequence[float]]
    groups: Sequence[Hashable] | None = None  # examples in one group are not independent
    baselines: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)
    artifacts: Mapping[str, bytes] = field(default_factory=dict)
    notes: Sequence[str] = ()
    bounds: tuple[float, float] = (-float("inf"), float("inf"))  # of the metrics, and so of their intervals


class Trainable:
    """Only `train` is required. An instance lives in the driver, and one in each worker."""

    Data: ClassVar[type[Fields]] = Fields
    Params: ClassVar[type[Fields]] = AnyFields
    version: ClassVar[int | str | None] = None  # change it when old scores stop being comparable; None: any edit does
    prune: ClassVar[dict[str, Any]] = {}  # the search file's default `prune`; by default, on the objective
    finals: ClassVar[dict[str, int]] = {"top": 3, "seeds": 5}
    gpus: ClassVar[float] = 1  # per worker, on a cluster that has any
    cohort_size: ClassVar[int] = 1  # how many trials to hand a worker at once, so that some can fuse
    inputs: ClassVar[dict[str, Any]] = {}  # the predictor's fields and their types; with them, MLflow gets a model
    outputs: ClassVar[dict[str, Any]] = {}

    def check(self, data: Any, values: Mapping[str, Sequence[Any]]) -> None:
        """Raises InputError, before Ray starts, if a param's listed values or range ends do not suit the data."""

    def prepare(self, data: Any, cache: Cache) -> Prepared:
        """Runs in the driver at every start, so heavy work belongs in `cache.map`."""
        return Prepared()

    def load(self, data: Any, prepared: Prepared, cache: Location) -> Any:
        """Runs once in each worker. Its result is the `loaded` of the other methods."""
        return data

    def train(self, loaded: Any, trial: Trial) -> None:
        """Reports to the trial as it goes. The last report is the result, unless `trial.finish` gives another."""
        raise NotImplementedError

    def fuse_key(self, params: Any) -> Hashable | None:
        """Trials with equal keys go to `train_fused` together."""
        return None

    def train_fused(self, loaded: Any, trials: Sequence[Trial]) -> None:
        """Each trial must get what it would get alone. If this raises, each is run again through `train`."""
        raise NotImplementedError

    def test(self, loaded: Any, params: Any, files: Mapping[str, bytes]) -> Scores | None:
        """Scores the winner, given the files that it saved. Nothing else may read the test split."""
        return None

    def predictor(self, data: Any, details: dict[str, Any], params: Any, files: Mapping[str, bytes]) -> Predictor:
        """The winner, ready for new inputs. `details` is from `Prepared`; the cache may be gone."""
        raise InputError("this search's trainable has no `predictor` method, so its winner cannot predict")

    def read_inputs(self, data: Any, file: Path) -> Iterator[Row]:
        """The rows of a file for `raysearch predict`; by default, JSON Lines."""
        with file.open("rb") as lines:
            for number, line in ((number, line) for number, line in enumerate(lines, 1) if line.strip()):
                try:
                    yield f"{file}, row {number}", json.loads(line)
                except ValueError as error:
                    raise InputError(f"{file}, row {number}: not valid JSON: {error}") from error


class FunctionTrainable(Trainable):
    """A function that takes the params as a dict and returns, or yields, a dict of metrics."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.version = getattr(inspect.getmodule(function), "VERSION", None)  # type: ignore[misc]

    def train(self, loaded: Any, trial: Trial) -> None:
        outcome = self.function(trial.params.model_dump())
        for metrics in outcome if isinstance(outcome, Iterator) else [outcome]:
            if not isinstance(metrics, Mapping):
                raise InputError(f"the trainable must return or yield a dict of metrics, not {metrics!r:.80}")
            trial.report(metrics)
            if isinstance(outcome, Iterator) and trial.should_stop():
                return
