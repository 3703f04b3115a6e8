"""Every option, declared once for pytest's command line, its ini file and the `seatrial` command."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from seatrial.model.constraints import OptionalImage, matching

_Registry = Annotated[
    str, matching(r"([\w.-]+(:\d+)?(/[\w.-]+)*/?)?", "the start of an image's name, such as example.com/ci")
]


def _option(default: Any, metavar: str, text: str, *, path: bool = False) -> Any:
    limits = {float: {"gt": 0, "allow_inf_nan": False}, int: {"gt": 0}}.get(type(default), {})  # pydantic reads these
    limits = {"ge": 0} if default == 0 and limits else limits
    return field(default=default, metadata={"metavar": metavar, "help": text, "path": path, **limits})


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Settings:
    cluster: str = _option("", "NAME", "kind (the default), gke, existing, or a cluster definition's path", path=True)
    kubeconfig: str = _option("", "FILE", "use the existing cluster of this kubeconfig", path=True)
    context: str = _option("", "NAME", "use the existing cluster of this kubeconfig context")
    allow_disruption: bool = _option(False, "", "let disruptive tests run on an existing cluster")
    kubernetes: str = _option("", "VERSION", "Kubernetes minor version of a new cluster, such as 1.33")
    node_image: OptionalImage = _option("", "IMAGE", "kind node image, in place of the pinned one")  # noqa: RUF009
    registry: _Registry = _option("", "PREFIX", "where to push local images for a cluster that is not kind")  # noqa: RUF009
    cluster_count: str = _option("1", "N", "share the workers out among N clusters; auto fits them to the machine")
    fit_workers: bool = _option(False, "", "with -n auto, start as many workers as this machine can carry")
    no_lanes: bool = _option(False, "", "give the whole cluster to each test that asks for a lane")
    keep: bool = _option(False, "", "keep the cluster; later runs reuse it")
    keep_failed: bool = _option(False, "", "keep a failed test's namespace, and the cluster")
    stop_at: tuple[str, ...] = _option((), "STEP", "hold a test at 'failure', or at each step with this in its title")
    profile: str = _option("", "MODULE:NAME", "the profile for tests whose class and module name none")
    set: tuple[str, ...] = _option((), "NAME=VALUE", "set an attribute of the profile")
    source: tuple[str, ...] = _option(
        (), "[PART=]PATH", "install a part from this chart, manifest or kustomization, or 'installed'", path=True
    )
    values: tuple[str, ...] = _option((), "[PART=]FILE", "more Helm values for a part", path=True)
    image: tuple[str, ...] = _option((), "[IMAGE=]LOCAL", "replace an image by one from the local Docker engine")
    versions: str = _option("", "OLD,NEW", "the database versions to upgrade between")
    timeout_scale: float = _option(1.0, "FACTOR", "multiply every timeout, for slow machines")
    ballast: int = _option(0, "MB", "add this much bulk to each database that is written to")
    go_coverage: bool = _option(False, "", "collect the coverage of an operator that was built with go build -cover")
    no_early_stop: bool = _option(False, "", "let every wait run to its timeout")
    reports: str = _option("reports", "DIR", "where recordings go", path=True)
    quarantine: str = _option("", "FILE", "the list of known flakes and expected skips", path=True)
    strict_skips: bool = _option(False, "", "fail the run on a skip that the quarantine list does not expect")
    crash_point: tuple[str, ...] = _option((), "NAME", "try only this crash point, or disturbed write")
    crash_budget: float = _option(600.0, "SECONDS", "time for the crash points, or disturbed writes, of one operation")
    crash_at_once: int = _option(4, "N", "how many crash points to try side by side, each on its own database")
    search_budget: float = _option(1800.0, "SECONDS", "time for each search")
    seed: str = _option("", "TEXT", "decides what the searches try; by default, today's date")
    replay: str = _option("", "TEXT", "try only this, as the failure of a search printed it")
    shrink: bool = _option(False, "", "shrink failed random faults to the fewest steps, and print them as a test")


def flag_of(name: str, prefix: str = "seatrial-") -> str:
    return f"--{prefix}{name.replace('_', '-')}"


def argparse_keywords(name: str) -> dict[str, Any]:
    """How to declare this setting to argparse, or to pytest's wrapper of it."""
    option = Settings.__dataclass_fields__[name]
    keywords = {"default": None, "help": option.metadata["help"]}
    if isinstance(option.default, bool):
        return keywords | {"action": "store_true"}
    action = "append" if isinstance(option.default, tuple) else "store"
    return keywords | {"action": action, "metavar": option.metadata["metavar"]}
