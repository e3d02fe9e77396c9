"""A user who tears a recipe's cluster down, run after run, with the referee looking on."""

import itertools
import json
import os
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

from kube_teardown import plan, read_plan
from kube_teardown.sandbox.objects import is_deleting
from tests.support.direct import in_background, in_the_sandboxs_aws, new_run, options_for
from tests.support.random_clusters.building import Built
from tests.support.random_clusters.recipe import UNKEEPABLE
from tests.support.records import deleted_by_hand
from tests.support.referee.verdict import Referee
from tests.support.setups import take_fence_down


class Reporter:
    def __init__(self, sandbox, recipe, plan_file=None):
        """With `plan_file`, each run applies a plan that is saved just before it."""
        self._plan_file = plan_file
        with ExitStack() as exits:
            self.recipe, self.built = recipe, Built(sandbox, recipe, exits)
            self._exits = exits.pop_all()
        self.cluster = self.built.cluster
        self.referee = Referee(self.cluster, self.built.neighbour, recipe.cloud, self.built.operators)
        self.reports = []
        self.after_step = defaultdict(list)
        """By a step's name: what to call, with the run, when a run next gets past that step."""
        self._signs = list(recipe.signs)
        self._flags = recipe.options | recipe.first_options | {"ignore_not_found": True}
        self._type_cloud_name(recipe.cloud_name or self.cluster.name)
        is_stopped = any("stop_at" in event for event in recipe.interruptions)
        self._faults = self.cluster.behind_proxy() if is_stopped else None

    def play(self):
        with self._exits:
            for event in self.recipe.interruptions:
                self._interrupt(event)
                if self.reports[-1]["outcome"] == "deleted":
                    return
                self._meddle(event)
            self._run({0})

    def _interrupt(self, event):
        if "stop_at" in event:
            self._run({0, 1}, stop_at=event["stop_at"])
        elif "steps" in event:
            self._begin()
            for step in event["steps"]:
                self._run({0}, step=step)
            # The record has the choices to keep by now, and later runs must obey them unasked.
            self._flags = {name: value for name, value in self._flags.items() if not name.startswith("keep_")}
        else:
            self.cluster.stick(event["stuck"])
            self._run({0, 3}, may_stick=True)

    def _begin(self):
        """`--step` wants a teardown that has begun."""
        record = self.cluster.record()
        if self.recipe.record == "managed" and record and not is_deleting(record):
            deleted_by_hand(self.cluster)
        elif self.recipe.record == "context" and not (record and is_deleting(record)):
            self.after_step["preflight"].append(_cancel)
            self._run({1})

    def _meddle(self, event):
        self._flags = {name: value for name, value in self._flags.items() if name not in self.recipe.first_options}
        self._flags |= self.recipe.later_options
        for sign in event.get("signs", ()):
            self._signs.append(sign)
            self.built.sign(*sign)
        if event.get("fence_down") or event.get("new_service"):
            take_fence_down(self.cluster)
        if event.get("new_service") and self.cluster.stand_ins["load-balancer"].can_work():
            self.cluster.add_load_balancer(f"shop/late{len(self.reports)}")
        if event.get("freed") == "during the rerun":
            self.after_step["preflight"].append(lambda run: self._free())
        else:
            self._free()

    def _free(self):
        for key in list(self.cluster.site.stuck):
            self.cluster.unstick(key)

    def _run(self, exit_codes, **how):
        """If it is refused, the user takes away every ground for that, and tries again."""
        if self._judged_run(exit_codes, **how)["exit_code"] == 4:
            for name, sign, place, _ in self._signs:
                if sign == "protect" or name in UNKEEPABLE:
                    self.built.sign(name, sign, place, None)
            self._type_cloud_name(self.cluster.name)
            report = self._judged_run(exit_codes, **how)
            assert report["exit_code"] != 4, report["message"]

    def _type_cloud_name(self, name):
        self._cloud_name = name
        if self.recipe.aws and self.recipe.record == "managed" and self.cluster.record():
            self.cluster.patch_record({"spec": {"cloud": {"aws": {"clusterName": name}}}})

    def _judged_run(self, exit_codes, stop_at=None, may_stick=False, **chosen):
        cluster, keys = self.cluster, {}
        if (cloud := self.recipe.cloud) and self.recipe.record == "context":
            by_name = {"region": cluster.cloud.region, "cluster_name": self._cloud_name}
            chosen[cloud] = by_name if self.recipe.aws else cluster.cloud.settings()
            keys = cluster.cloud.credentials_env()
        options = options_for(cluster.sandbox, **self._flags | chosen)
        if self._plan_file:
            with in_the_sandboxs_aws(cluster.sandbox), patch.dict(os.environ, keys):
                options = self._planned(options)
        self.referee.before_run(self.recipe.options | self._flags, self._cloud_name)
        run = new_run(cluster.target, options)
        self._stop(run, stop_at)
        with (
            in_the_sandboxs_aws(cluster.sandbox),
            patch.dict(os.environ, keys),
            in_background(run, partial(self._after_turn, run)) as started,
        ):
            report = json.loads((started.time_out_if_stuck() if may_stick else started.wait()).model_dump_json())
        self.reports.append(report)
        print(_summary(len(self.reports), report))
        assert report["cause"] != "stale-plan", report["message"]
        self.referee.after_run(report, exit_codes)
        return report

    def _planned(self, options):
        if plan(self.cluster.target, options.model_copy(update={"step": None}), out=self._plan_file).exit_code:
            return options
        return read_plan(self._plan_file).bind(options)

    def _stop(self, run, at):
        if not at:
            return
        count = itertools.count(1)

        def wrote():
            if next(count) == at:
                _cancel(run)

        # The Lease's renewals come by the clock, and would make the count differ from run to run.
        self._faults.on_write(lambda n, method, path: (method == "PATCH" and "/leases/" in path) or wrote())

    def _after_turn(self, run, names):
        for happen in self.after_step.pop(names[0], ()):
            happen(run)


def play(sandbox, seed, recipe):
    try:
        Reporter(sandbox, recipe).play()
    except Exception as error:
        error.add_note(f"seed {seed}: {recipe!r}")
        raise


def _cancel(run):
    run.ctx.stop("the run was cancelled")


def _summary(number, report):
    rows = (
        f"  {step['name']}: {row['action']} {row['kind']} {row['namespace']}/{row['name']} "
        f"[{row['external_id']}] {row['reason']}"
        for step in report["steps"]
        for row in step["resources"]
    )
    lines = (f"  not checked: {line}" for line in report["not_checked"])
    return "\n".join(
        [
            f"run {number}: exit {report['exit_code']} {report['message']} ({report['left_over']} left over)",
            *rows,
            *lines,
        ]
    )
