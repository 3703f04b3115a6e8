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
    """No acknowledged write is lost. If False, a primary that is hit may lose its newest writes."""
    loss_window: float = 10
    """Without `durable`: how old a write may be when the primary is hit, and still be lost."""
    intact_writes: bool = True
    """The database holds the rows and the schema that were written, and no other row."""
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
    writes_at_rest: float | None = 1
    """The most API writes a second while a ready database is left alone. It may read ten times as often. None: any."""
    failover: bool = True
    """While the primary's node is down, another member takes writes."""
    partition_failover: bool = False
    """While the primary is cut off from its peers, another member becomes the primary."""
    keeps_hidden_primary: bool = True
    """There is no failover merely because the operator cannot reach the primary for 30 s."""
    writes_without_replica: bool = False
    """Writes go on while one replica is away. They do not where every standby must confirm a commit."""
    steady_pause: float = 15
    """The longest pause in writes while the test has done nothing to the database."""
    failover_pause: float = 180
    """The longest pause in writes when a member fails, and another is promised to take its place."""
    api_outage_pause: float | None = 10
    """The longest pause in writes while the API server is away. None: they may stop altogether.

    In the shipped scenarios the timeout scale raises it to 15 at most, so that it stays shorter than the outage.
    """
    upgrade_pause: float = 60
    """The longest pause in writes during a rolling upgrade, or any other change that the test asks for."""
    switchover_pause: float = 30
    """The longest pause in writes while the primary hands over on request."""
    old_password_grace: float | None = 0
    """How long the old password may still work after a rotation. None: for as long as it likes."""
    consistent_backups: bool = True
    """A restored database shows one moment: it lacks no write that ended before one that it holds began."""
    backs_up_whole_server: bool = False
    """A backup also holds the other roles and databases."""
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
