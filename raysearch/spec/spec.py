"""A search, checked and ready to run."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from raysearch.errors import InputError
from raysearch.loading import Code, load_trainable
from raysearch.objectives import Objective, read_objectives
from raysearch.spec import schema
from raysearch.spec.document import OBJECTIVE_KEYS, Document, read_document
from raysearch.spec.domains import FieldChecker, is_searched, read_space, rule_of
from raysearch.spec.space import DATA_PREFIX, Config, Space
from raysearch.trainable import Fields, Trainable

SECTIONS: dict[str, type[BaseModel]] = {"prune": schema.Prune, "finals": schema.Finals, "resources": schema.Resources}


@dataclass(frozen=True)
class Spec:
    document: Document
    file: schema.SearchFile
    trainable: Trainable
    space: Space
    points: list[Config]
    objectives: list[Objective]

    def data_of(self, config: Config) -> Fields:
        fixed = {name: value for name, value in self.file.data.items() if not is_searched(value)}
        chosen = {name.removeprefix(DATA_PREFIX): v for name, v in config.items() if name.startswith(DATA_PREFIX)}
        return self.trainable.Data(**{**fixed, **chosen})

    @staticmethod
    def params_of(config: Config) -> dict[str, Any]:
        return {name: value for name, value in config.items() if not name.startswith(DATA_PREFIX)}

    @property
    def code(self) -> Code:
        return Code.of(self.file.trainable, self.document.code_folder)

    @property
    def prune_on(self) -> Objective | None:
        prune = self.file.prune
        return (read_objectives(prune.model_dump(exclude_none=True)) or self.objectives)[0] if prune else None

    def every_data(self) -> list[Fields]:
        """Each variant of `data` that a trial may ask for."""
        searched = [dimension for dimension in self.space.dimensions if dimension.name.startswith(DATA_PREFIX)]
        values = itertools.product(*(dimension.domain.examples for dimension in searched))
        variants = [dict(zip((dimension.name for dimension in searched), row, strict=True)) for row in values]
        pinned = [{**variant, **point} for point in self.points for variant in variants]
        configs = pinned[: len(variants) * self.file.trials] + variants * (self.file.trials > len(self.points))
        return list({data.model_dump_json(): data for data in map(self.data_of, configs)}.values())


def load_spec(search: str | Path | Mapping[str, Any], overrides: Sequence[str] | Mapping[str, Any] = ()) -> Spec:
    return check_document(read_document(search, overrides))


def check_document(document: Document) -> Spec:
    _check_file(document, Trainable())  # first without the trainable, whose import may be slow
    try:
        trainable = load_trainable(document.content["trainable"], document.code_folder)
    except InputError as error:
        raise document.error(("trainable",), str(error).removeprefix("trainable")) from error
    file = _check_file(document, trainable)
    data, params = FieldChecker(document, trainable.Data), FieldChecker(document, trainable.Params)
    space = read_space(document, data, params)
    points = [_point(document, index, point, data, params) for index, point in enumerate(file.points)]
    for section, fields in (("data", trainable.Data), ("params", trainable.Params)):
        for name, field in fields.model_fields.items():
            if field.is_required() and name not in getattr(file, section):
                raise document.error((section, name), " is missing, and has no default")
    if file.sampler == "grid":
        for dimension in space.dimensions:
            if not math.isfinite(dimension.domain.size):
                raise document.wrong(("sampler",), "grid", f"a grid needs `values`, or a `step`, for {dimension.name}")
    spec = Spec(document, file, trainable, space, points, read_objectives(document.content))
    _check_together(spec)
    return spec


def _check_file(document: Document, trainable: Trainable) -> schema.SearchFile:
    content = dict(document.content)
    content |= {key: [content[key]] for key in OBJECTIVE_KEYS if isinstance(content.get(key), str)}
    prune, finals = content.get("prune", True), content.get("finals", True)
    if isinstance(prune, bool | dict):
        own = prune if isinstance(prune, dict) else {}
        default = {} if any(key in own for key in OBJECTIVE_KEYS) else trainable.prune
        content["prune"] = None if prune is False else {**default, **own}
    if isinstance(finals, bool | dict):
        content["finals"] = {
            **trainable.finals,
            **({} if finals is True else {"seeds": 0} if finals is False else finals),
        }
    try:
        file = schema.SearchFile.model_validate(content)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = problem["loc"]
        if problem["type"] == "extra_forbidden":
            known = SECTIONS[str(key[0])].model_fields if len(key) > 1 else [*schema.SearchFile.model_fields, "extends"]
            raise document.unknown(key, known) from None
        if problem["type"] == "missing":
            raise document.error(key, " is missing") from None
        rules = {"model_type": "it must be a mapping", "string_pattern_mismatch": "it must be MODULE:NAME"}
        raise document.wrong(key, problem["input"], rules.get(problem["type"], rule_of(problem))) from None
    metrics = file.maximize + file.minimize
    if not metrics or len(set(metrics)) < len(metrics):
        raise document.error(
            ("maximize",), " or minimize must name each objective once, as in `maximize: val/accuracy`"
        )
    if file.prune and file.prune.maximize and file.prune.minimize:
        raise document.wrong(("prune",), prune, "give either maximize or minimize")
    for name in ("cpus", "gpus"):
        if (amount := getattr(file.resources, name) or 0) > 1 and amount % 1:
            raise document.wrong(("resources", name), amount, "above 1, it must be a whole number")
    return file


def _point(document: Document, index: int, point: dict[str, Any], data: FieldChecker, params: FieldChecker) -> Config:
    nested = point["data"] if isinstance(point.get("data"), dict) else {}
    flat = {name: value for name, value in point.items() if not (nested and name == "data")}
    config = {}
    for name, value in {**flat, **{DATA_PREFIX + name: value for name, value in nested.items()}}.items():
        bare = name.removeprefix(DATA_PREFIX)
        is_data = name != bare or (name in data.fields.model_fields and name not in params.fields.model_fields)
        key = ("points", str(index), name)
        if not is_data and not params.fields.model_fields and name not in document.content.get("params", {}):
            raise document.unknown(key, document.content.get("params", {}))
        (data if is_data else params).check(key, bare, value)
        config[DATA_PREFIX + bare if is_data else name] = value
    return config


def _check_together(spec: Spec) -> None:
    values: dict[str, list[Any]] = {}
    for dimension in spec.space.dimensions:
        values.setdefault(dimension.name, []).extend(dimension.domain.examples)
    for name, value in (item for point in spec.points for item in point.items()):
        values.setdefault(name, []).append(value)
    try:
        for data in spec.every_data():
            spec.trainable.check(data, values)
    except ValidationError as error:
        raise spec.document.error(("data",), f": {rule_of(error.errors()[0])}") from None
    except InputError as error:
        raise InputError(f"{spec.document.origin}: {error}") from error
