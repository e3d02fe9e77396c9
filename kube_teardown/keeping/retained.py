"""Which volumes --delete-retained deletes: those that nothing keeps but the `Retain` of their class."""

from collections import Counter
from collections.abc import Callable, Collection

from kube_teardown.keeping.contents import Contents
from kube_teardown.keeping.storage import disk_key
from kube_teardown.kube.core import Volume
from kube_teardown.targets import notes
from kube_teardown.targets.record import Record


def objections(
    record: Record, contents: Contents, retained: Callable[[Collection[str]], Collection[str]]
) -> dict[str, str]:
    """By the UID of each provisioned `Retain` volume, why the option would leave it. Empty text if it would not.

    `retained` says which volumes would stay if `Retain` did not count for the given ones.
    """
    policies = {each.name: each.reclaim_policy for each in contents.storage_classes}
    kept_before, only_retained = record.noted(notes.KEPT_DISKS), record.noted(notes.RETAINED_DISKS)
    namings = Counter(filter(None, map(disk_key, contents.volumes)))

    def objection(volume: Volume) -> str:
        if (policy := policies.get(volume.spec.storage_class_name)) != "Retain":
            return f"its class says {policy}, so someone has rescued it" if policy else "its class is not known"
        # A provisioner names a volume for its claim's UID.
        if not volume.claim_uid or volume.claim_uid not in volume.name:
            return "it was not made for its claim, as when it was restored or bound by hand"
        if volume.terminating:
            return "it is being deleted already"
        # The other one's driver could take the disk while this one still says Retain, to a run without the option.
        if namings[disk_key(volume)] > 1:
            return "another volume names its disk"
        if volume.disk in kept_before and notes.digest(volume.disk) not in only_retained:
            return "the record notes its disk as kept"
        return ""

    volumes = (v for v in contents.volumes if v.provisioner and v.spec.persistent_volume_reclaim_policy == "Retain")
    found = {volume.uid: objection(volume) for volume in volumes}
    if free := {uid for uid, cause in found.items() if not cause}:
        found |= dict.fromkeys(free.intersection(retained(free)), "something else needs its disk")
    return found
