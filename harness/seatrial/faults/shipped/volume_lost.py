"""A member loses its data."""

from dataclasses import KW_ONLY, dataclass

from seatrial.faults.draws import Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.faults.targets import MemberTarget
from seatrial.faults.volumes import VolumeFault
from seatrial.model import kinds
from seatrial.model.errors import Inconclusive
from seatrial.model.objects import Ref, uid_of
from seatrial.model.promises import Promises
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access


@dataclass(unsafe_hash=True)
class VolumeLost(VolumeFault):
    """Destroy a member's volumes, and delete its claims and its pod. The block runs while the operator rebuilds it.

    With `keep_claims`, the claims stay bound and their volumes come back empty. That needs seatrial's own class.

    Example::

        with cluster.inject(VolumeLost(db.replica)):
            db.wait(ready)
    """

    target: MemberTarget
    _: KW_ONLY
    keep_claims: bool = False

    name = "lose-volumes"
    saved = (*VolumeFault.saved, "claims")
    lasts = False
    draws = (Draw("lose-volumes", "destroy the volumes of {whom}", at=("replica",), weight=0.5, is_alone=True),)

    def aim(self, site: Site) -> JournalledFault:
        found = self._aim_at(self.target, site, "emptied under its claim" if self.keep_claims else "")
        self.claims = {} if self.keep_claims else {volume.claim: volume.claim_uid for volume in found}
        return self

    def excuse(self, promises: Promises) -> str:
        if self.claims or promises.refills_empty_volume:
            return ""
        return "a member's volume came back empty, and the profile does not promise refills_empty_volume"

    @property
    def title(self) -> str:
        return "Lose the volumes of a member" + (", and their claims" if self.claims else "")

    def inject(self, access: Access) -> None:
        pod, namespace = self.targets[0], self.targets[0]["namespace"]
        self._on_each_disk(access, "fail" if self.claims else "replace")
        doomed = [(kinds.CLAIM, *claim) for claim in self.claims.items()] + [(kinds.POD, pod["name"], pod["uid"])]
        for kind, name, uid in doomed:  # the pod last, or its successor would take the old claims
            access.kube.delete(kind, namespace, name, uid=uid, grace=1)

        def gone(view: View) -> Verdict:
            now = [(view.get(kind, name, namespace), uid) for kind, name, uid in doomed]
            left = [str(Ref.of(obj)) for obj, uid in now if obj and uid_of(obj) == uid]
            return Verdict(not left, f"still there: {', '.join(left)}" if left else "")

        what = "the member's pod and claims to go" if self.claims else "the member's pod to go"
        access.waiter.until(Wait(what=what, check=gone, timeout=120, early_stop=False, failure=Inconclusive))

    def undo(self, access: Access) -> None:
        return
