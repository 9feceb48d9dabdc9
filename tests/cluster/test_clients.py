"""The client APIs and the metrics, with the runs executed by a worker."""

import socket

import httpx2

from tests.server.serving import metric
from tests.server.test_clients_across_a_kill import SHOP, use_across_a_kill


def test_every_api_goes_on_after_the_server_and_the_worker_are_killed(rig):
    rig.settings["agents"] = {"shop": SHOP}
    rig.save()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    use_across_a_kill(rig.model, lambda: rig.spawn("--metrics-port", str(port)))
    assert metric(httpx2.get(f"http://127.0.0.1:{port}/metrics").text, "sgr_model_call_seconds_count") == 6
