"""Ray on first need, and work sized to the cluster as it is at each moment."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from raysearch import launch
from raysearch.errors import InputError
from raysearch.settings import Settings

NODES_FRESH_SECONDS = 2
Node = dict[str, float]  # its resources


@dataclass(frozen=True)
class Share:
    """What one worker holds, how many fit now, and how many may run if the cluster grows."""

    cpus: float
    gpus: float
    size: int
    limit: int


class Runtime:
    def __init__(self, settings: Settings, code: launch.Code) -> None:
        self.settings, self.code, self.is_local = settings, code, launch.is_local()
        self._ray: Any = None
        self._cleanup = ExitStack()
        self._nodes: list[Node] = []
        self._nodes_read = -float("inf")
        self._checked_nodes: set[str] = set()

    def __enter__(self) -> Runtime:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> Any:
        """The `ray` module, connected."""
        if self._ray is None:
            self._ray = self._cleanup.enter_context(launch.connected(self.code))
            self.nodes()
        return self._ray

    @property
    def workers_code_folder(self) -> str | None:
        """A job's folder is in another place on each node, but is every worker's current one."""
        folder = self.code.folder and Path(self.code.folder)
        if folder and launch.is_job() and folder.is_relative_to(Path.cwd()):
            return str(folder.relative_to(Path.cwd()))
        return self.code.folder

    def nodes(self) -> list[Node]:
        if time.monotonic() - self._nodes_read > NODES_FRESH_SECONDS:
            alive = {node["NodeID"]: node for node in self.start().nodes() if node["Alive"]}
            self._nodes, self._nodes_read = [node["Resources"] for node in alive.values()], time.monotonic()
            new = [
                node for name, node in alive.items() if name not in self._checked_nodes and node["Resources"].get("CPU")
            ]
            self._checked_nodes.update(alive)
            if new and not self.is_local:
                launch.check_storage(self._ray, self.settings.storage, new)
        return self._nodes

    def capacity(self, cpus: float, gpus: float) -> int:
        """How many such workers fit on the nodes that are alive."""
        return sum(_fit(node, cpus, gpus) for node in self.nodes())

    def demand(self, share: Share) -> int:
        """How many workers to ask for: those that wait make an autoscaler grow, and go away with the driver."""
        fitting = self.capacity(share.cpus, share.gpus)
        if self.is_local:
            return fitting
        return fitting + (
            max(1, fitting) if self._configured_nodes else 1
        )  # an older autoscaler does not say that it is there

    def share(self, jobs: int, gpus_if_any: float, cpus: float | None = None, gpus: float | None = None) -> Share:
        """One CPU each, which is the most efficient, unless there are fewer jobs than CPUs."""
        possible = self._possible_nodes()
        if gpus is None:
            gpus = gpus_if_any if any(node.get("GPU") for node in possible) else 0
        if cpus is None and gpus:  # as many workers as the GPUs take must fit in the CPUs too
            cpus = min(
                [
                    1.0,
                    *(
                        int(100 * gpus * node["CPU"] / node["GPU"]) / 100
                        for node in possible
                        if node.get("GPU") and node.get("CPU")
                    ),
                ]
            )
        if cpus is None:
            smallest = min((int(node["CPU"]) for node in possible if node.get("CPU")), default=1)
            cpus = max(1, min(smallest, self.capacity(1, 0) // max(jobs, 1)))
        if not any(_fit(node, cpus, gpus) for node in possible):
            sizes = "; ".join(
                sorted({f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs" for node in possible})
            )
            raise InputError(
                f"resources: no node has {cpus:g} CPUs and {gpus:g} GPUs for one worker; nodes have {sizes}"
            )
        size = max(1, min(jobs, self.capacity(cpus, gpus)))
        return Share(cpus, gpus, size, size if self.is_local else max(jobs, 1))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """On a node of the kind that will do the work."""
        gpus = 0.01 if any(node.get("GPU") for node in self._possible_nodes()) else 0
        self.share(1, 0, 0.01, gpus)
        return self._ray.get(self._ray.remote(function).options(num_cpus=0.01, num_gpus=gpus).remote(*arguments))

    def _possible_nodes(self) -> list[Node]:
        """Those that are alive, and those that an autoscaler may start."""
        return [*self.nodes(), *self._configured_nodes]

    @cached_property
    def _configured_nodes(self) -> list[Node]:
        config = None if self.is_local else self.start()._private.state.state.get_cluster_config()
        return [dict(group.resources) for group in (config.node_group_configs if config else []) if group.max_count]


def _fit(node: Node, cpus: float, gpus: float) -> int:
    return min(int(node.get(name, 0) / each + 1e-6) for name, each in (("CPU", cpus), ("GPU", gpus)) if each)
