"""The capabilities that a profile takes on by naming them as base classes. Each brings its scenarios."""

import secrets
from collections.abc import Callable, Mapping, Sequence

from seatrial.model.backups import outcome_of
from seatrial.model.connection import SecretKey
from seatrial.model.errors import Unsupported
from seatrial.model.objects import Obj
from seatrial.observe.wait.conditions import Verdict
from seatrial.profile.declarations import capability
from seatrial.profile.handles import Bucket, Database
from seatrial.profile.state import Member, State
from seatrial.provision.install.parts import Part

Create = Callable[..., Database]
"""Makes the new database, and returns it once it is ready. It takes the `patch` and `wait` of the fixture."""
Setting = tuple[str, str]


@capability("backups", requires=["backup_request", "restore_backup"])
class Backups:
    """A database can be backed up to a bucket, and restored into a new one."""

    backup_lag: float = 1
    """A backup may lack the writes of this many seconds before it was asked for, as one from a standby does."""
    restore_rolls_forward: bool = False
    """A restore also replays the archive, and so holds writes from after its backup."""
    restore_needs_source: bool = False
    """A backup can be restored only while its database exists."""

    def with_backups(self, bucket: Bucket) -> Obj:
        """A merge patch for the resource of a database that will be backed up, if it needs one."""
        return {}

    def backup_request(self, database: Database, bucket: Bucket, name: str) -> Obj:
        """The object, of this name, that asks the operator for a backup. The scenario applies it."""
        raise NotImplementedError

    def backup_outcome(self, backup: Obj) -> bool | None:
        """True once it has succeeded, False once it has failed. The default knows the usual phases and conditions."""
        return outcome_of(backup)

    def restore_backup(self, backup: Obj, bucket: Bucket, create: Create) -> Database:
        """Return a new database that holds this backup: `create(patch={"spec": {"restoreFrom": ...}})`."""
        raise NotImplementedError


@capability("point_in_time", requires=["backup_request", "await_archive", "restore_to_time"])
class PointInTimeRecovery(Backups):
    """A backup can be rolled forward to a chosen time."""

    recovery_precision: float = 1
    """Writes within this many seconds of that time may be present or absent. It also covers clocks that differ."""

    def await_archive(self, database: Database) -> None:
        """Return once all that has been written so far is in the bucket. Writes go on meanwhile."""
        raise NotImplementedError

    def restore_to_time(self, backup: Obj, bucket: Bucket, create: Create, moment: str) -> Database:
        """As `restore_backup`. `moment` is a whole second, such as `2026-01-31T12:00:00Z`."""
        raise NotImplementedError


@capability("settings", requires=["apply_setting", "read_setting"])
class Settings:
    """The operator passes settings on to the database. Each example is a name, and a value that is not the default."""

    setting_to_reload: Setting | None = None
    setting_to_restart: Setting | None = None
    setting_to_break: Setting | None = None
    """One with which a member cannot start."""

    def apply_setting(self, database: Database, name: str, value: str | None) -> None:
        """Ask the operator for a setting, or with None, take it back."""
        raise NotImplementedError

    def read_setting(self, database: Database, member: Member, name: str) -> str | None:
        """The value that the running member reports. None if the setting is not for members of its kind."""
        raise NotImplementedError


@capability("related_objects", requires=["related_objects"])
class RelatedObjects:
    """The operator has other kinds that belong to a database, such as users, poolers and schedules."""

    def related_objects(self, database: Database) -> Sequence[Obj]:
        """One example of each such kind for this database, after the Secrets and ConfigMaps that they name.

        An object of the database's own kind and name is a patch, for what its resource lists itself, such as users.
        """
        raise NotImplementedError


@capability("password_rotation")
class PasswordRotation:
    """The password of the profile's `connection` can change."""

    def rotate_password(self, database: Database) -> None:
        """Make the operator use a new password. By default, write one into the connection's Secret."""
        login = database.profile.connection(database.name).password
        if not isinstance(login, SecretKey):
            raise Unsupported("only a password that the profile's connection() takes from a Secret can be rotated")
        database.cluster.patch("Secret", login.secret, {"stringData": {login.key: secrets.token_hex(16)}})


@capability("switchover", requires=["request_switchover"])
class Switchover:
    """The primary can hand over on request."""

    chooses_successor: bool = True
    """If False, the request names no member, and any other may take over."""

    def request_switchover(self, database: Database, member: Member) -> None:
        """Ask the operator to make this member the primary, and return at once."""
        raise NotImplementedError


@capability("pausing", requires=["request_pause", "request_resume"])
class Pausing:
    """A database can give up its pods and keep its volumes."""

    def request_pause(self, database: Database) -> None:
        """Ask the operator to stop every member, and return at once."""
        raise NotImplementedError

    def request_resume(self, database: Database) -> None:
        """Ask the operator to start them again, and return at once."""
        raise NotImplementedError


@capability("demotion", requires=["request_demotion", "is_demoted", "request_promotion"])
class Demotion:
    """A whole database can become the read-only standby of one at another site, and take writes again."""

    def request_demotion(self, database: Database) -> None:
        """Ask the operator to make it follow a database that never answers, and return at once."""
        raise NotImplementedError

    def is_demoted(self, state: State) -> Verdict:
        """Whether the operator says that this is done, and has given all that the other site needs to take over."""
        raise NotImplementedError

    def request_promotion(self, database: Database) -> None:
        """Ask the operator to let it take writes again, and return at once."""
        raise NotImplementedError


@capability("tls", requires=["tls_authority", "request_new_certificate"])
class Tls:
    """The members serve a certificate that the operator manages."""

    def with_tls(self, name: str) -> Obj:
        """A merge patch for the resource of the database with this name, if TLS is not on by default."""
        return {}

    def tls_authority(self, name: str) -> SecretKey:
        """Where the certificate of the authority that signs the members' is, in PEM."""
        raise NotImplementedError

    def request_new_certificate(self, database: Database) -> None:
        """Make the operator renew the members' certificate under the same authority, and return at once."""
        raise NotImplementedError


@capability("resizing", requires=["request_resize"])
class Resizing:
    """The volumes can grow."""

    def request_resize(self, database: Database, size: str) -> None:
        """Ask for this size, such as "2Gi", for every claim of the members that store data, and return at once."""
        raise NotImplementedError


@capability("log_volume", requires=["with_log_volume"])
class LogVolume:
    """A member can keep its write-ahead log on a second volume."""

    def with_log_volume(self) -> Obj:
        """A merge patch for the resource of a new database."""
        raise NotImplementedError


@capability("major_upgrade")
class MajorUpgrade:
    """The operator can move the data to the database's next major version."""

    major_version: str
    """A version for `image`, one major release after the first of `versions`."""

    def request_major_upgrade(self, database: Database) -> None:
        """Ask for it, and return at once. By default, it is asked for as any other version."""
        database.upgrade(self.major_version)


@capability("older_releases", requires=["older_installs"])
class OlderReleases:
    """The operator can be upgraded from releases before the previous one, in one step."""

    downgrades: bool = False
    """Each of them can also take the database back."""

    def older_installs(self) -> Mapping[str, Sequence[Part]]:
        """The parts of each release, as `install` returns them, by its version."""
        raise NotImplementedError


@capability("components", requires=["components", "component_of"])
class Components:
    """A database has other kinds of member beside those that `replicas` counts, such as stores or proxies."""

    def components(self) -> Mapping[str, int]:
        """Their names, and how many members each begins with. `resource` takes the counts from `spec.components`."""
        return {}

    def component_of(self, member: Member) -> str:
        """The name of a member's component: `member.labels["app.kubernetes.io/component"]`."""
        raise NotImplementedError
