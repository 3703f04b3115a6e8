"""Shell commands that stop and start the servers of the control plane, without the API."""

from seatrial.provision.access import Access

_MANIFESTS, _PARKED = "/etc/kubernetes/manifests", "/etc/kubernetes/seatrial-parked"


def signal(server: str, name: str) -> str:
    # In the node's own process namespace. The kernel keeps 15 characters of a name.
    return f"for pid in $(pgrep -x {server[:15]}); do kill -{name} $pid || true; done"


def stop(*servers: str) -> str:
    """Killed outright: a graceful API server would go on serving its watches for half a minute."""
    moves = [f"mv {_MANIFESTS}/{server}.yaml {_PARKED}/" for server in servers]
    kills = [f"while pgrep -x {name[:15]} >/dev/null; do {signal(name, 'KILL')}; sleep 0.1; done" for name in servers]
    return "; ".join([f"mkdir -p {_PARKED}", *moves, *kills])


def start(*servers: str) -> str:
    """A changed manifest is a new pod to the kubelet, so it starts without the old one's crash back-off."""
    stamp = r'-e "/^    seatrial-started:/d" -e "s/^  labels:$/&\n    seatrial-started: t$(date +%s)/"'
    return "; ".join(
        (
            f"if [ -f {_PARKED}/{name}.yaml ]; then sed -i {stamp} {_PARKED}/{name}.yaml; "
            f"mv {_PARKED}/{name}.yaml {_MANIFESTS}/; fi"
        )
        for name in servers
    )


def on_control_planes(access: Access, script: str) -> None:
    for node in access.provider.control_planes():
        access.provider.run_on(node, script)
