"""A Docker network for one cluster, in which a node keeps its address across a power cut."""

import contextlib

from docker.errors import APIError, NotFound
from docker.types import IPAMConfig, IPAMPool

from seatrial.host.engine import Engine, docker_errors
from seatrial.host.locks import locked
from seatrial.host.places import state_folder

_MTU = "com.docker.network.driver.mtu"


def create_network(engine: Engine, name: str) -> None:
    """Docker allows fixed addresses only in an explicit subnet. So let it pick a subnet, then ask for that one."""
    networks = engine.client.networks
    with locked(state_folder() / "networks.lock"), docker_errors(f"create the network {name}"):
        options = {}
        with contextlib.suppress(NotFound, KeyError):
            options[_MTU] = networks.get("bridge").attrs["Options"][_MTU]
        attempt = networks.create(name, driver="bridge")
        subnet = next(pool["Subnet"] for pool in attempt.attrs["IPAM"]["Config"] if ":" not in pool["Subnet"])
        attempt.remove()
        networks.create(name, driver="bridge", options=options, ipam=IPAMConfig(pool_configs=[IPAMPool(subnet)]))


def remove_network(engine: Engine, name: str) -> None:
    with docker_errors(f"remove the network {name}"), contextlib.suppress(NotFound):
        engine.client.api.remove_network(name)


def pin_address(engine: Engine, network: str, node: str, address: str) -> None:
    """Fix the address of a stopped node. If two nodes swap addresses, they stay Ready, but exec and logs fail."""
    with docker_errors(f"give {node} its address back"):
        with contextlib.suppress(APIError):  # an earlier attempt may have died between these two calls
            engine.client.api.disconnect_container_from_network(node, network, force=True)
        engine.client.api.connect_container_to_network(node, network, ipv4_address=address)
