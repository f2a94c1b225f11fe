"""A Ray worker node with one CPU and a logical GPU. `ray start` makes one only if it may listen beyond loopback."""

import os
import signal

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
    sizes = {"num_cpus": 1, "num_gpus": 1, "object_store_memory": 200_000_000}
    # Nodes on one machine would otherwise unpack a job's folder over each other's.
    place = {"node_ip_address": "127.0.0.1", "runtime_env_dir_name": f"runtime_resources_{os.getpid()}"}
    node = Node(RayParams(gcs_address=os.environ["RAY_ADDRESS"], **place, **ports, **sizes))
    print("runtime started", flush=True)
    signal.pause()
