"""The guarantees that differ from one correct operator to another."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Promises:
    """What an operator guarantees. A test fails if the operator breaks one of these promises.

    Times are in seconds, and are multiplied by `--seatrial-timeout-scale`.

    Example::

        class Acme(Profile):
            promises = Promises(durable=False, upgrade_pause=120)
    """

    durable: bool = True
    """No acknowledged write is lost. If False, a loss near a fault is reported and does not fail."""
    loss_window: float = 10
    """Without `durable`: how near to a fault, or a member's restart, a lost write must have been acknowledged."""
    intact_writes: bool = True
    """Every row holds the payload that was written."""
    clean_rejections: bool = True
    """No write is present that the database rejected."""
    stable_reads: bool = True
    """A write that some reader saw stays, acknowledged or not."""
    fresh_reads: bool = True
    """A read from the primary holds every write that was acknowledged before it began."""
    reads_survive_failover: bool = False
    """`stable_reads` and `fresh_reads` also hold during a failover."""
    members_agree_within: float | None = 60
    """How long after the last write every member holds the same rows. None: they may differ."""
    single_writer: bool = True
    """Only one member takes writes at a time."""
    operator_stays_up: bool = True
    """The operator does not crash, unless the test kills it or the API server is away."""
    failover: bool = True
    """While the primary's node is down, another member takes writes."""
    partition_failover: bool = False
    """While the primary is cut off from its peers, another member becomes the primary."""
    api_outage_pause: float | None = 10
    """The longest pause in writes while the API server is away. None: they may stop altogether.

    The timeout scale does not raise it beyond half of the outage, or writes that stop throughout would pass.
    """
    upgrade_pause: float = 60
    """The longest pause in writes during a rolling upgrade."""
    switchover_pause: float = 30
    """The longest pause in writes while the primary hands over on request."""
    stuck_without_force: bool = True
    """A broken database does not move to a good version until it is forced."""
    rollback_needs_force: bool = False
    """Going back from a bad spec needs forcing too."""
    operator_upgrade_restarts_members: bool = False
    """A new release of the operator may restart the members."""
    refills_empty_volume: bool = False
    """A member whose volume comes back empty is rebuilt, without anyone deleting its claim."""
    keeps_volumes: bool = False
    """Deleting the resource leaves its volume claims."""
