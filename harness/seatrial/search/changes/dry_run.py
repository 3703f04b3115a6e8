"""Asks the API server for a resource's schema, and whether it would accept a change."""

from collections.abc import Sequence

from seatrial.kube.client import Kube
from seatrial.model.errors import ApiError, Unsupported
from seatrial.model.merging import merge_patch
from seatrial.model.objects import Kind, Obj, name_of, namespace_of
from seatrial.search.changes.schema import Field, spec_of
from seatrial.search.changes.values import Change, changed

_CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")


def installed_spec(kube: Kube, resource: Obj) -> Field:
    kind = Kind.of(resource)
    crd = kube.get(_CRD, "", f"{kube.resource(kind).plural}.{kind.group}")
    if not crd or not (spec := spec_of(crd, resource)).properties:
        raise Unsupported(f"no CRD describes the spec of a {kind.name}, so no change can be generated")
    return spec


def patch_to(resource: Obj, changes: Sequence[Change]) -> Obj:
    return merge_patch(resource, changed(resource, changes))


def refusal_of(kube: Kube, resource: Obj, patch: Obj) -> str:
    """Why the schema or a webhook would refuse the patch. Empty if they would accept it."""
    try:
        kube.patch(Kind.of(resource), namespace_of(resource), name_of(resource), patch, dry_run=True)
    except ApiError as error:
        if error.status not in (400, 422) and "denied the request" not in str(error):
            raise
        return str(error)
    return ""
