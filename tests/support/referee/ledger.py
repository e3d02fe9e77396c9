"""What has to stay and what has to go, from run to run. A choice to keep lasts; an option to delete may not."""

from tests.support.referee import rules
from tests.support.referee.census import VOLUME, disk_of

EXTERNAL, RETAINED = "delete_external_resources", "delete_retained"


class Ledger:
    def __init__(self, tags_disks=True):
        """Without `tags_disks`, nothing ties a disk to the cluster but a volume."""
        self._tags_disks = tags_disks
        self.untraceable = set()
        """Such disks that no volume ever named. They have to stay, and no report can be asked to know them."""
        self.chosen, self.perhaps_chosen = {}, set()
        self.chosen_in_time = set()
        """Chosen while a run could still be expected to look inside the cluster."""
        self.must_stay, self.must_go = {}, set()
        """For the run that is about to begin, or has just ended."""
        self.latecomers = set()
        """What fell due when the controllers could no longer be counted on. It may be left, if the report says so."""
        self.has_widened = False
        """Whether this run may delete what the one before had to keep."""
        self._for_good, self._retained, self._ordinary, self._named_disks = {}, {}, set(), set()
        self._options, self._was_asked, self._is_stored, self._is_late = {}, False, False, False

    def before_run(self, census, options):
        self.has_widened = any(options.get(name) and not self._options.get(name) for name in (EXTERNAL, RETAINED))
        self._options = options
        self._was_asked |= bool(options.get(EXTERNAL))
        self.chosen = rules.chosen(census, options) | self.chosen
        self.perhaps_chosen |= rules.perhaps_chosen(census, options)
        self.chosen_in_time |= set() if self._is_late else self.chosen.keys()
        self._for_good = rules.never_deleted(census) | self._for_good
        self._ordinary |= rules.must_go(census)
        self._sort_disks(census)
        unasked = rules.unasked_for(census)
        self.must_stay = ({} if self._was_asked else unasked) | self._retained | self._for_good | self.chosen
        staying = {*self._retained, *self._for_good, *self.perhaps_chosen}
        # A run that was stopped in preflight may or may not have stored the option.
        staying |= set() if options.get(EXTERNAL) or self._is_stored else unasked.keys()
        due = self._ordinary - staying - rules.held_by(census, staying)
        self.latecomers |= due - self.must_go if self._is_late else set()
        self.must_go = due

    def after_run(self, report):
        states = {step["name"]: step["state"] for step in report["steps"]}
        self._is_stored |= bool(self._options.get(EXTERNAL)) and states.get("preflight") == "done"
        self._is_late |= states.get("nodes", "pending") != "pending"

    def excuse(self, id):
        for reasons in (self.must_stay, self.chosen, self._for_good):
            reasons.pop(id, None)

    def _sort_disks(self, census):
        options = self._options
        self._retained |= rules.retained(census)
        for id in rules.only_retained(census) if options.get(RETAINED) else ():
            del self._retained[id]
        self._named_disks |= {disk_of(volume) for volume in census.all(VOLUME)}
        for id in {id for id, kind in census.cloud.items() if kind == "disk"} - self._named_disks:
            if not self._tags_disks:
                self._for_good[id] = "nothing shows whose it is"
                self.untraceable.add(id)
            elif options.get("keep_volumes"):
                self.chosen[id] = "--keep-volumes"
                self.perhaps_chosen.add(id)
                self.chosen_in_time.add(id)
            elif options.get("delete_orphan_disks"):
                self._ordinary.add(id)
            else:
                self._for_good[id] = "no volume names it"
