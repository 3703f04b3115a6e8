"""What a wait waits for."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from seatrial.model.errors import UsageError
from seatrial.model.fields import field_reader
from seatrial.model.objects import Obj, condition_of, dig, is_terminating, unobserved_generation

Subject = TypeVar("Subject")

UNMET = "not so yet"


class Verdict(NamedTuple):
    """Whether a condition holds, and what was seen. A wait shows `seen` as its progress and in its error.

    Example::

        def has_three_members(state):
            return Verdict(len(state.members) == 3, f"it has {len(state.members)} members")
    """

    met: bool
    seen: str = ""

    def __bool__(self) -> bool:
        return self.met


@dataclass(frozen=True)
class Condition(Generic[Subject]):
    """A function to wait for, with words for it. `expectation` completes "waiting for Pod/db-0 to ...".

    `check` gets the object, or a database's `State`, and returns a bool or a `Verdict`.
    If it raises KeyError or IndexError, the condition is not met yet.

    Example::

        scheduled = Condition("have a node", lambda pod: "nodeName" in pod["spec"])
        cluster.wait("Pod", "db-0", scheduled)

    Raises:
        UsageError: `check` is not a function of one argument, or returns something that is always true,
            such as a tuple or a generator.
    """

    expectation: str
    check: Callable[[Subject], "Verdict | bool"]

    def __post_init__(self) -> None:
        if problem := _problem_with(self.check):
            raise UsageError(f"A condition is a function of one argument, such as has_condition('Ready'). {problem}.")

    def __call__(self, subject: Subject) -> Verdict:
        try:
            result = self.check(subject)
        except LookupError as error:  # such as a status that is not there yet
            return Verdict(False, f"{type(error).__name__}: {error}")
        met, seen = result if isinstance(result, Verdict) else (result, None)
        if advice := _always_true(met, seen):
            raise UsageError(f"The condition to {self.expectation} returned {advice}.")
        return Verdict(bool(met), ("" if met else UNMET) if seen is None else str(seen))


class ObjectCondition(Condition[Obj]):
    """A condition that reads one object. A wait on a database gives it the custom resource."""


def as_condition(check: Callable[[Subject], "Verdict | bool"]) -> Condition[Subject]:
    if isinstance(check, Condition):
        return check
    name = getattr(check, "__name__", "<lambda>")
    return Condition("meet the condition" if name == "<lambda>" else f"satisfy {name}", check)


def _problem_with(check: object) -> str:
    if not callable(check):
        return f"{check!r} is not a function"
    name = getattr(check, "__name__", check)
    if check is has_condition or check is has_field:
        return f"Call {name}(...) with what to wait for"
    try:
        inspect.signature(check).bind(None)
    except TypeError as error:
        return f"{name} cannot be called so: {error}"
    except ValueError:  # some built-in functions have no signature
        pass
    return ""


def _always_true(met: object, seen: object) -> str:
    """If Python would treat this answer as true whatever it contains, say what to write instead."""
    if isinstance(met, tuple):
        return "a tuple, which is true whatever it holds. Return True, False or Verdict(met, seen)"
    if callable(met):
        return "a function, which is always true. Pass that one as the condition, or call it"
    if isinstance(met, Awaitable):
        return "a coroutine, which is always true. Write it without `async`"
    if isinstance(met, Iterator) or (isinstance(met, list) and any(isinstance(item, bool | Verdict) for item in met)):
        return f"a {type(met).__name__}, which is true whatever it holds. Put it inside all(...) or any(...)"
    if isinstance(met, str) and isinstance(seen, bool):
        return "a Verdict with its text first. Write Verdict(met, seen)"
    return ""


def has_condition(condition_type: str, status: str = "True") -> ObjectCondition:
    """The condition that an entry of `status.conditions` has this status.

    An entry whose `observedGeneration` is older than the object's spec does not count.

    Example::

        cluster.wait("Deployment", "proxy", has_condition("Available"))
        db.wait(has_condition("Degraded", "False"))
    """

    def check(obj: Obj) -> Verdict:
        found = condition_of(obj, condition_type)
        if not found:
            return Verdict(False, f"it has no {condition_type} condition")
        if stale := unobserved_generation({"metadata": obj["metadata"], "status": found}):
            return Verdict(False, stale)
        detail = found.get("message") or found.get("reason")
        return Verdict(
            found.get("status") == status,
            f"{condition_type}={found.get('status')}" + (f" ({detail})" if detail else ""),
        )

    return ObjectCondition(f"be {condition_type}" if status == "True" else f"have {condition_type}={status}", check)


def has_field(path: str, value: object) -> ObjectCondition:
    """The condition that a field of an object equals `value`. A field that is not set equals None.

    A path is keys with dots between them. Write `[0]` for an item of a list, and `[-1]` for the last one.
    Put a key that contains a dot in double quotes.

    Example::

        cluster.wait("Pod", "db-0", has_field("status.containerStatuses[0].ready", True))
        cluster.wait("Pod", "db-0", has_field('metadata.labels."example.com/role"', "primary"))

    Raises:
        UsageError: the path is malformed.
    """
    read = field_reader(path)

    def check(obj: Obj) -> Verdict:
        found = read(obj)
        return Verdict(found == value, f"{path} is {'not set' if found is None else repr(found)}")

    return ObjectCondition(f"have {path} = {value!r}", check)


def _is_gone(obj: Obj | None) -> Verdict:
    if obj is None:
        return Verdict(True, "it is gone")
    if not is_terminating(obj):
        return Verdict(False, f"it was created at {dig(obj, 'metadata.creationTimestamp')}, and is not being deleted")
    finalizers = dig(obj, "metadata.finalizers", [])
    held = f"held by the finalizer{'s' * (len(finalizers) > 1)} {', '.join(finalizers)}"
    return Verdict(False, held if finalizers else "it is terminating")


deleted: Condition[Any] = Condition("be deleted", _is_gone)
"""The condition that an object no longer exists. While it does, the wait names the finalizers that hold it.

Example::

    cluster.delete("Pod", "debug")
    cluster.wait("Pod", "debug", deleted)
"""


def judge(condition: Condition[Obj], obj: Obj | None) -> Verdict:
    """Apply a condition to an object that may be absent, or whose status may lag behind its spec."""
    if condition is deleted:
        return _is_gone(obj)
    if obj is None:
        return Verdict(False, "it does not exist")
    if stale := unobserved_generation(obj):
        return Verdict(False, stale)
    return condition(obj)
