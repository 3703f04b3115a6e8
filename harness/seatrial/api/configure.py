"""Applies the run's options to a profile, and finds its mistakes before any cluster is made."""

import ast
import copy
import inspect
import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from seatrial.api.assignments import assign
from seatrial.api.profile import Profile
from seatrial.api.slips import ALWAYS_CALLED, REQUIRED_METHODS, place_of, slips_of, wrong_signatures
from seatrial.host.documents import object_problem, read_text
from seatrial.model.connection import Connection, Protocol
from seatrial.model.errors import SeatrialError, Unsupported, UsageError
from seatrial.model.images import ImageName
from seatrial.model.objects import Kind, name_of, namespace_of
from seatrial.model.promises import Promises
from seatrial.model.settings import Settings
from seatrial.provision.install.parts import MAIN_PART, Installed, Part, split_assignment, with_source, with_values

PREVIOUS = "previous"
"""In `--seatrial-source`, names the main part of the operator's previous release."""


def name_of_profile(profile: Profile) -> str:
    return re.sub(r"[^a-z0-9]+", "-", type(profile).__name__.lower()).strip("-")


def load_profile(reference: str) -> object:
    sys.path.append(os.getcwd())  # neither `pytest` nor `seatrial` puts it there, as `python -m` does
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"--seatrial-profile={reference}: {error}. Write module:Name.") from None


def configured(given: object, settings: Settings) -> Profile:
    if isinstance(given, type) and issubclass(given, Profile):
        given = given()
    if not isinstance(given, Profile):
        raise UsageError(f"`profile` must be an instance of a subclass of seatrial.Profile, not {given!r}.")
    profile = copy.copy(given)
    if settings.versions:
        profile.versions = tuple(version.strip() for version in settings.versions.split(","))
    for assignment in settings.set:
        assign(profile, assignment)
    profile._has_previous_source = PREVIOUS in dict(map(split_assignment, settings.source))
    if problems := list(_problems(profile)):
        raise UsageError("\n".join(problems))
    for part in parts_of(profile, settings):
        paths = (p for value in vars(part).values() for p in (value if isinstance(value, list | tuple) else [value]))
        if absent := next((path for path in paths if isinstance(path, Path) and not path.exists()), None):
            place = f"{place_of(type(profile).install, type(profile))}: {type(profile).__name__}"
            raise UsageError(f"{place}.install() names {absent}, which does not exist.")
    return profile


def parts_of(profile: Profile, settings: Settings, *, previous: bool = False) -> list[Part]:
    parts = {part.name: part for part in profile.install()}
    sources = dict(map(split_assignment, settings.source))
    earlier = sources.pop(PREVIOUS, None)
    values = [split_assignment(option) for option in settings.values]
    if sources.get(MAIN_PART) == "installed" and len(sources) == 1 and not previous:
        return [Installed(name) for name in parts]
    for name in (*sources, *dict(values)):
        if name not in parts:
            raise UsageError(f"{type(profile).__name__} installs no part {name!r}. Its parts: {', '.join(parts)}.")
    if previous and earlier:
        sources[MAIN_PART] = earlier
    elif previous:
        if sources.get(MAIN_PART) == "installed":
            raise Unsupported("the operator was installed by somebody else, so its version is not ours to change")
        older = {part.name: part for part in profile.previous_install()}
        parts |= older
        sources = {name: source for name, source in sources.items() if name not in older}
    for name, source in sources.items():
        parts[name] = with_source(parts[name], source)
    for name, file in values:
        parts[name] = with_values(parts[name], file)
    return list(parts.values())


def _problems(profile: Profile) -> Iterator[str]:
    def at(text: str, method: str = "") -> str:
        return f"{place_of(getattr(type(profile), method, None), type(profile))}: {type(profile).__name__}{text}"

    versions = getattr(profile, "versions", None)
    listed = isinstance(versions, Sequence) and not isinstance(versions, str) and 0 < len(versions) <= 2
    expectations = {
        'kind = Kind("example.com/v1", "MyDatabase")': isinstance(getattr(profile, "kind", None), Kind),
        'operator_namespace = "my-operator"': isinstance(getattr(profile, "operator_namespace", None), str),
        'versions = ("1.0", "1.1"): one or two different strings': listed
        and all(isinstance(version, str) and version for version in versions or ())
        and len(set(versions or ())) == len(versions or ()),
        "replicas of at least 1": isinstance(profile.replicas, int) and profile.replicas > 0,
        "scale_by other than 0, which leaves at least 1 member": isinstance(profile.scale_by, int)
        and profile.scale_by != 0
        and (not isinstance(profile.replicas, int) or profile.replicas < 1 or profile.replicas + profile.scale_by > 0),
        "promises = Promises(...)": isinstance(profile.promises, Promises),
    }
    missing = [text for text, met in expectations.items() if not met]
    missing += [
        f"a method {name}()" for name in REQUIRED_METHODS if getattr(type(profile), name) is getattr(Profile, name)
    ]
    wrong = {name: right for name, right in wrong_signatures(profile) if name in ALWAYS_CALLED}
    yield from (at(f" needs {text}.") for text in missing)
    yield from (at(f".{name} cannot be called. Write {right}.", name) for name, right in wrong.items())
    if missing or wrong:
        yield from (f"{place}: {text}" for place, text in slips_of(profile))
        return
    checks: dict[str, Callable[[Profile], str]] = {
        "images": _check_images,
        "install": _check_install,
        "resource": _check_resource,
        "member_labels": _check_labels,
        "connection": _check_connection,
    }
    for method, check in checks.items():
        try:
            if problem := check(profile):
                yield at(f".{method}() {problem}.", method if method in REQUIRED_METHODS else "")
        except SeatrialError as error:
            yield at(f".{method}(): {error}", method)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename == inspect.getsourcefile(type(profile))] or frames
            yield f"{own[-1].filename}:{own[-1].lineno}: {type(profile).__name__}.{method}() raised {error!r}."


def _check_images(profile: Profile) -> str:
    for image in profile.images(profile.versions[0]):
        try:
            ImageName.parse(image)
        except ValueError as error:
            return f"gives {error}".replace(" is not", ", which is not")
    return ""


def _check_install(profile: Profile) -> str:
    parts = profile.install()
    if not isinstance(parts, Sequence) or not parts or not all(isinstance(part, get_args(Part)) for part in parts):
        return "must return a list of Helm, Manifests, Kustomize or Installed"
    return (
        "" if len({part.name for part in parts}) == len(parts) else 'has two parts of one name: give each a name="..."'
    )


def _check_resource(profile: Profile) -> str:
    spec = profile._example()
    try:
        made = profile.resource(spec)
    except IndexError:
        if spec.images:
            raise
        return 'reads spec.image, so the profile needs image = "repository:{version}"'
    objects: Sequence[Any] = [made] if not isinstance(made, list | tuple) else made
    if problem := next(filter(None, map(object_problem, objects)), ""):
        return f"returns something that {problem}"
    own = [obj for obj in objects if Kind.of(obj) == profile.kind]
    if len(own) != 1:
        return f"must return exactly one {profile.kind.name} of {profile.kind.api_version}, as `kind` says"
    if name_of(own[0]) != spec.name:
        return "must set metadata.name to spec.name"
    if any(namespace_of(obj) not in ("", spec.namespace) for obj in objects):
        return "must leave metadata.namespace out: each test has its own"
    return ""


def _check_labels(profile: Profile) -> str:
    labels = profile.member_labels("example")
    is_valid = isinstance(labels, Mapping) and labels and all(isinstance(value, str) for value in labels.values())
    return "" if is_valid else 'must return labels, such as {"app.kubernetes.io/instance": name}'


def _check_connection(profile: Profile) -> str:
    connection = profile.connection("example")
    if not isinstance(connection, Connection):
        return "must return a Connection"
    client = connection.protocol
    if not isinstance(client, Path):
        known = ", ".join(f'"{name}"' for name in get_args(Protocol))
        return "" if client in get_args(Protocol) else f"needs the protocol {known}, or a Path to a client file"
    try:
        tree = ast.parse(read_text(client), client)
    except SyntaxError as error:
        return f"names a client file with a syntax error, at {client}:{error.lineno}"
    lacking = {"write", "read_all"} - {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    return f"names the client file {client}, which needs a function {min(lacking)}()" if lacking else ""
