"""Reads `params` and `data` into dimensions, checking every value against the trainable's fields."""

import graphlib
import json
from functools import cache
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError

from raysearch.spec.document import DOMAIN_KEYS, Document, Key
from raysearch.spec.space import DATA_PREFIX, Choice, Dimension, Domain, Range, Space, as_text, same
from raysearch.trainable import Fields


class FieldChecker:
    def __init__(self, document: Document, fields: type[Fields]) -> None:
        self.document, self.fields = document, fields

    def check_name(self, key: Key, name: str) -> None:
        if name not in self.fields.model_fields and self.fields.model_config["extra"] != "allow":
            raise self.document.unknown(key, self.fields.model_fields)

    def check(self, key: Key, name: str, value: Any) -> None:
        self.check_name(key, name)
        if rule := self.broken_rule(name, value):
            raise self.document.wrong(key, value, rule)

    def broken_rule(self, name: str, value: Any) -> str | None:
        try:
            if name in self.fields.model_fields:
                _adapter(self.fields, name).validate_json(json.dumps(value), strict=True)
        except ValidationError as error:
            return ", or ".join(dict.fromkeys(rule_of(problem) for problem in error.errors()))
        return None


def rule_of(problem: Any) -> str:
    return str(problem["msg"]).replace("Input should", "it must").removeprefix("Value error, ")


@cache
def _adapter(fields: type[Fields], name: str) -> TypeAdapter[Any]:
    field = fields.model_fields[name]
    constrained: Any = Annotated[field.annotation, None, *field.metadata]
    return TypeAdapter(constrained)


def is_searched(data_value: Any) -> bool:
    return isinstance(data_value, dict) and bool(data_value.keys() & {"values", "min", "max"})


def read_space(document: Document, data: FieldChecker, params: FieldChecker) -> Space:
    dimensions = []
    for name, value in document.content.get("data", {}).items():
        if not is_searched(value):
            data.check(("data", name), name, value)
        elif "values" not in value:
            raise document.wrong(("data", name), value, "each value is prepared, so list them under `values`")
        else:
            dimensions += _dimensions(data, ("data", name), DATA_PREFIX + name, value)
    for name, value in document.content.get("params", {}).items():
        params.check_name(("params", name), name)
        dimensions += _dimensions(params, ("params", name), name, value)
    return Space(_in_order(document, dimensions))


def _dimensions(checker: FieldChecker, key: Key, name: str, value: Any) -> list[Dimension]:
    several = isinstance(value, list) and bool(value) and all(isinstance(v, dict) and "when" in v for v in value)
    if not several and not isinstance(value, dict):
        rule = checker.broken_rule(key[1], value)
        if rule:
            hint = "; to search a list, write {values: [...]}" if isinstance(value, list) else ""
            raise checker.document.wrong(key, value, rule + hint)
        return [Dimension(name, Choice([value]), label=name)]
    dimensions = []
    for entry in value if several else [value]:
        domain, when = _domain(checker, key, entry), entry.get("when", {})
        if not isinstance(when, dict):
            raise checker.document.wrong((*key, "when"), when, "it must map other params to their values")
        conditions = {other: Choice(given if isinstance(given, list) else [given]) for other, given in when.items()}
        label = f"{name} when {json.dumps(when)}" if several else name
        dimensions.append(Dimension(name, domain, conditions, label))
    return dimensions


def _domain(checker: FieldChecker, key: Key, entry: dict[str, Any]) -> Domain:
    document = checker.document
    for unknown in entry.keys() - DOMAIN_KEYS:
        raise document.unknown((*key, unknown), DOMAIN_KEYS)
    if "values" not in entry:
        return _range(checker, key, entry)
    values = entry["values"]
    if entry.keys() - {"values", "when"}:
        raise document.wrong(key, entry, "give either `values`, or `min` and `max`")
    if not isinstance(values, list) or not values:
        raise document.wrong((*key, "values"), values, "it must be a list of at least one value")
    for index, value in enumerate(values):
        checker.check((*key, "values"), key[1], value)
        if any(same(value, earlier) for earlier in values[:index]):
            raise document.wrong((*key, "values"), values, f"{as_text(value)} is listed twice")
    return Choice(values)


def _range(checker: FieldChecker, key: Key, entry: dict[str, Any]) -> Domain:
    document = checker.document
    if not {"min", "max"} <= entry.keys():
        raise document.wrong(key, entry, "give either `values`, or both `min` and `max`")
    numbers = {part: entry[part] for part in ("min", "max", "step") if part in entry}
    for part, number in numbers.items():
        if isinstance(number, bool) or not isinstance(number, int | float):
            raise document.wrong((*key, part), number, "it must be a number")
        if part != "step":
            checker.check((*key, part), key[1], number)
    low, high, step, log = entry["min"], entry["max"], entry.get("step"), entry.get("log", False)
    written_whole = all(isinstance(number, int) for number in numbers.values())
    declared = key[1] in checker.fields.model_fields
    whole = checker.broken_rule(key[1], float(low)) is not None if declared else written_whole
    domain = Range(low, high, whole, log, step)
    rules = {
        "`log` must be true or false": not isinstance(log, bool),
        "`min` must not be above `max`": low > high,
        "a log range must start above 0": log and low <= 0,
        "a log range cannot have a `step`": log and step is not None,
        "`step` must be above 0": step is not None and step <= 0,
        "`step` must be a whole number here": whole and not written_whole,
        "`max` must be a whole number of steps from `min`": high not in domain,
    }
    for rule in (rule for rule, broken in rules.items() if broken):
        raise document.wrong(key, entry, rule)
    return domain if low < high else Choice([low])


def _in_order(document: Document, dimensions: list[Dimension]) -> list[Dimension]:
    needs: dict[str, list[str]] = {dimension.name: [] for dimension in dimensions}
    for dimension in dimensions:
        key = ("params", dimension.name, "when")
        for other in dimension.when:
            if other not in needs:
                raise document.unknown((*key, other), needs)
            needs[dimension.name].append(other)
            domains = [d.domain for d in dimensions if d.name == other]
            # A condition on a fixed param may well be unmet: `--set` fixes what a file searches.
            reachable = any(value in domain for value in dimension.when[other].values for domain in domains)
            if not reachable and any(domain.size > 1 for domain in domains):
                raise document.wrong((*key, other), dimension.when[other].values, f"{other} never has such a value")
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        raise document.error(("params", error.args[1][0], "when"), " depends on itself") from None
    return sorted(dimensions, key=lambda dimension: order.index(dimension.name))
