"""Training, validation and test questions that share no passage, from whatever splits a data set has."""

from collections import deque
from collections.abc import Mapping

from raysearch.errors import InputError
from trainables.ccs.data.questions import Question
from trainables.sampling import SPLITS, Size, in_groups

SHARES = {"train": 3, "validation": 1, "test": 1}  # of one pool, among splits that all want all of it
STAND_INS = {"test": ("test", "validation"), "validation": ("validation", "test"), "train": ("train",)}
Pools = Mapping[str, list[Question]]


def make_splits(pools: Pools, sizes: Mapping[str, Size]) -> tuple[dict[str, list[Question]], list[str]]:
    """The splits, and notes on any that had to be carved from another."""
    pools = {name: pool for name, pool in pools.items() if pool}
    labelled = [name for name, pool in pools.items() if any(q.answer is not None for q in pool)] or list(pools)
    largest = max(labelled, key=lambda name: len(pools[name]))
    wanted = [split for split in SPLITS if sizes[split]]
    source = {
        split: next((name for name in STAND_INS[split] if name in (pools if split == "train" else labelled)), largest)
        for split in wanted
    }
    splits: dict[str, list[Question]] = {split: [] for split in SPLITS}
    reserved: set[str] = set()
    for name in dict.fromkeys(source.values()):
        groups = {key: group for key, group in in_groups(pools[name], lambda q: q.group).items() if key not in reserved}
        reserved.update(groups)
        quotas = _quotas(
            sum(map(len, groups.values())), {split: sizes[split] for split in wanted if source[split] == name}
        )
        remaining = deque(groups.values())
        for later, (split, quota) in zip(reversed(range(len(quotas))), quotas.items(), strict=True):
            while remaining and (len(splits[split]) < 2 or (len(splits[split]) < quota and len(remaining) > 2 * later)):
                splits[split] += remaining.popleft()
            if sizes[split] != "all":
                del splits[split][int(sizes[split]) :]
            if len(splits[split]) < 2:
                raise InputError(
                    f"data.{split}: {len(groups)} distinct passages are too few for splits that share none"
                )
    carved = [
        f"The {split} questions were carved, by passage, from "
        + ("the one file." if name == "file" else f"the {name} split.")
        for split, name in source.items()
        if name != split
    ]
    return splits, ["The three splits were carved, by passage, from one file."] if "file" in pools else carved


def _quotas(available: int, sizes: Mapping[str, Size]) -> dict[str, float]:
    """Each split's wish if all can be met, and otherwise shares in proportion."""
    fixed = {split: size for split, size in sizes.items() if size != "all"}
    weights = {split: SHARES[split] for split in sizes if split not in fixed}
    left = available - sum(fixed.values())
    if left < 2 * len(weights):
        weights, fixed, left = {split: SHARES[split] for split in sizes} if weights else fixed, {}, available
    return {split: fixed.get(split) or left * weights[split] / sum(weights.values()) for split in sizes}
