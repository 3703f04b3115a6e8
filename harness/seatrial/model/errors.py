"""Whose fault a failure is: the operator's are assertions, everything else is an error."""


class SeatrialError(Exception):
    """A failure whose message says everything, so it is shown without a traceback."""

    cause = "harness"
    """A stable id that reports group failures by."""
    role = ""
    """The part of the system that failed, without any name that changes between runs."""


class UsageError(SeatrialError):
    """An option, a file or a profile is wrong."""

    cause = "usage"


class InfrastructureError(SeatrialError):
    """The machine, the cluster or the network failed, not the operator."""

    cause = "infrastructure"


class Inconclusive(SeatrialError):
    """The test proved nothing: a fault did not bite, or no write was acknowledged."""

    cause = "inconclusive"


class Unsupported(SeatrialError):
    """The provider or the profile cannot do this. The plugin turns it into a skip."""


class OperatorFailure(SeatrialError, AssertionError):
    """The operator or its database misbehaved."""

    cause = "operator"


class WaitTimeout(OperatorFailure):
    """A wait gave up, at its timeout or once it was hopeless."""

    cause = "timeout"


class LostWrites(OperatorFailure):
    """The database acknowledged writes that it no longer has."""

    cause = "lost-writes"


class BrokenPromise(OperatorFailure):
    """The operator did not keep one of its profile's promises."""

    cause = "broken-promise"


class ApiError(InfrastructureError):
    """The API server refused a request, or (status 0) could not be reached."""

    cause = "api"

    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        return self.status in (0, 429, 500, 502, 503, 504)


class Refused(ApiError):
    """The API server works, and will not take what the test sent."""

    cause = "usage"


class Malformed(Refused):
    """An object or a patch has a field that its kind lacks, or a value of the wrong type."""

    @property
    def transient(self) -> bool:
        return False
