"""Starts a Ray cluster of two nodes, maps engines over datasets, and pickles what happened. test_ray.py runs it."""

import contextlib
import inspect
import os
import pickle
import signal
import socket
import sys
from pathlib import Path
from unittest import mock

import ray
from ray._private.node import Node
from ray._private.services import start_raylet
from ray.cluster_utils import Cluster

import ranvier.ray

FOLDER = Path(sys.argv[1])


class WatchedWorker(ranvier.ray._Worker):
    """Notes each load. The first to reach its second batch is killed, once that batch has run."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.batches = 0
        with open(FOLDER / "loads", "a") as file:
            print(os.getpid(), ray.get_runtime_context().get_node_id(), file=file)

    def __call__(self, batch):
        results = super().__call__(batch)
        self.batches += 1
        if self.batches == 2:
            try:
                (FOLDER / "alive").rename(FOLDER / "killed")
            except FileNotFoundError:
                return results
            os.kill(os.getpid(), signal.SIGKILL)
        return results


def add_node(cluster, **options):
    """A node gives its agents 15 seconds to write down their ports. On a busy machine, we must do it for them."""
    names = "metrics_agent_port", "metrics_export_port", "dashboard_agent_listen_port", "runtime_env_agent_port"
    with contextlib.ExitStack() as held:
        ports = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}

    def write_ports_and_start(*arguments, **keywords):
        node = inspect.signature(start_raylet).bind(*arguments, **keywords).arguments
        for name, port in ports.items():
            Path(node["session_dir"], f"{name}_{node['node_id']}").write_text(str(port))
        return start_raylet(*arguments, **keywords)

    with mock.patch("ray._private.services.start_raylet", write_ports_and_start):
        cluster.add_node(False, num_cpus=1, node_ip_address="127.0.0.1", include_log_monitor=False, **ports, **options)


def main():
    engine, rows = pickle.loads((FOLDER / "job").read_bytes())
    (FOLDER / "alive").touch()
    ranvier.ray._Worker = WatchedWorker
    cluster = Cluster()
    try:
        # Even with statistics and the dashboard off, Ray's API server would ask the clouds' metadata services.
        with mock.patch.object(Node, "start_api_server"):
            add_node(cluster, include_dashboard=False, no_monitor=True)
        add_node(cluster)
        ray.init(address=cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.wait_for_min_actors_s = 600
        dataset = ray.data.from_items(rows, override_num_blocks=16)
        mapped = ranvier.ray.map_batches(dataset, engine, batch_size=8, workers=2, columns={"args_0": "window"})
        (FOLDER / "results").write_bytes(pickle.dumps(mapped.take_all()))
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    main()
