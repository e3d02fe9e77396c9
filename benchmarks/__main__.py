"""`make bench`. Name some of the suites to run only those: python -m benchmarks typical start"""

import argparse
import os
import statistics
from functools import partial
from pathlib import Path

from benchmarks import account, contenders, hangs, measure, polling, records, shapes
from kube_teardown.sandbox import Sandbox
from kube_teardown.sandbox.hangs import Hangs
from kube_teardown.sandbox.host.prefect_server import PrefectServer


def show(label, values, unit="s", digits=1):
    values = list(values)
    median, low, high = statistics.median(values), min(values), max(values)
    print(f"  {label:<58}{median:>9.{digits}f} {unit:<3} ({low:.{digits}f} to {high:.{digits}f})", flush=True)
    return median


def ratio(label, value):
    print(f"  {label:<58}{value:>9.2f} x", flush=True)


class Suites:
    def __init__(self, sandbox, prefect, rounds):
        self.sandbox, self.prefect, self.rounds = sandbox, prefect, range(rounds)
        self.ours = partial(contenders.ours, prefect=prefect)

    def alternate(self, entries):
        """`entries` maps a name to how the cluster is made and who tears it down."""
        runs = {name: [] for name in entries}
        for _ in self.rounds:
            for name, (shape, contender) in entries.items():
                self.sandbox.reset()
                runs[name].append(contender(shape(self.sandbox)))
        return runs

    def typical(self):
        from benchmarks import timeline  # No other suite needs matplotlib.

        self.first_run_without_server()
        who = {"ours": self.ours, "ours, no server": contenders.ours, "kubectl script": contenders.script}
        runs = self.alternate({name: (shapes.typical, contender) for name, contender in who.items()})
        for name, results in runs.items():
            ratio(f"{name} / floor", show(name, (run.seconds for run in results)) / shapes.TYPICAL_FLOOR)
            show(f"{name}: start to first write", (run.first_write for run in results), digits=2)
            show(f"{name}: longest hand-over between steps", (run.longest_handover for run in results), digits=2)
        timeline.draw({name: results[0] for name, results in runs.items()}, Path("docs/images/timeline.png"))

    def first_run_without_server(self):
        self.sandbox.reset()
        run = contenders.ours(self.sandbox.cluster())
        show("no server, and no database yet: start to first write", [run.first_write], digits=2)

    def large(self, objects=5000):
        who = {"ours": self.ours, "kubectl script": contenders.script, "bare client": contenders.bare}
        for shape in (shapes.ingresses, shapes.services_and_claims):
            print(f" {shape.__name__}")
            made = partial(shape, objects=objects)
            for name, results in self.alternate({name: (made, contender) for name, contender in who.items()}).items():
                show(name, (run.seconds for run in results))
                show(f"{name}: requests for each object", (run.requests / objects for run in results), "", 3)
                show(f"{name}: longest hand-over between steps", (run.longest_handover for run in results), digits=2)
                show(f"{name}: its own CPU time", (run.cpu_seconds for run in results))
                shares = (run.sandbox_cpu_seconds / run.seconds for run in results)
                show(f"{name}: the stand-ins' share of one core", shares, "", 2)

    def scale(self):
        def entry(size):
            return partial(shapes.owned_and_kept, objects=size), partial(self.ours, kept=size // 10)

        runs = self.alternate({size: entry(size) for size in (1000, 10_000)})
        for field, unit in (("seconds", "s"), ("cpu_seconds", "s"), ("megabytes", "MB")):
            small, big = (show(f"{size}: {field}", (getattr(r, field) for r in runs[size]), unit) for size in runs)
            ratio(f"{field}: 10,000 / 1,000", big / small)

    def cloud(self):
        self.sandbox.reset()
        for label, value in polling.figures(polling.calls_of_a_teardown(self.sandbox, self.prefect, 20, 5000)).items():
            show(label, [value], "", 0)

    def sweep(self, due=10):
        for count in (due, 1000):
            self.sandbox.reset()
            clusters = shapes.small_ones(self.sandbox, due)
            for cluster in clusters:
                cluster.patch_record({"spec": {"ttl": "1s"}})
            if count > due:
                records.add(self.sandbox, "young", count - due)
            env = self.sandbox.env() | {"PREFECT_API_URL": self.prefect.api_url}
            run = measure.checked(measure.command([measure.TEARDOWN, "sweep", "--yes"], env), *clusters)
            lists = (each for each in self.sandbox.audit("teardown") if each.resource == "managedclusters")
            pages = sum(each.verb == "list" and not each.name for each in lists)
            show(f"{due} due of {count}", [run.seconds])
            show(f"{due} due of {count}: requests", [run.requests], "", 0)
            show(f"{due} due of {count}: of those, pages of all records", [pages], "", 0)

    def bystanders(self):
        self.sandbox.reset()
        clusters = {
            "alone": self.sandbox.cluster("a"),
            "beside 10,000 pods": self.sandbox.cluster("b", plane="crowded"),
        }
        shapes.add_bystanders(clusters["beside 10,000 pods"].workload, 10_000)
        runs = {name: [] for name in clusters}
        for number in self.rounds:
            for name, cluster in clusters.items():
                shapes.refill(cluster, number)
                runs[name].append(self.ours(cluster))
        alone, beside = (show(f"{name}: peak memory", (r.megabytes for r in runs[name]), "MB") for name in runs)
        ratio("memory beside them / alone", beside / alone)
        for name, results in runs.items():
            show(name, (run.seconds for run in results))

    def fleet(self):
        entries = {size: (partial(shapes.small_ones, count=size), lambda fleet: self.ours(*fleet)) for size in (1, 100)}
        runs = self.alternate(entries)
        one, hundred = (show(f"{size} small", (run.seconds for run in runs[size])) for size in runs)
        ratio("100 / 1", hundred / one)
        for size, results in runs.items():
            show(f"{size} small: requests for each", (run.requests / size for run in results), "", 0)
        for field in ("threads", "sockets", "megabytes", "cpu_seconds"):
            show(f"100 small: most {field}", (getattr(run, field) for run in runs[100]), "", 0)

    def hangs(self):
        for name in Hangs.NAMES:
            for with_signal, event in ((False, "--timeout"), (True, "SIGTERM")):
                runs = (hangs.seconds_late(self.sandbox, self.prefect, name, with_signal) for _ in self.rounds)
                show(f"{name} hangs: end after {event}", runs)

    def crds(self, count=500):
        self.sandbox.reset()
        cluster = shapes.typical(self.sandbox)

        def plans():
            return [measure.command([measure.TEARDOWN, "plan", cluster.target], self.sandbox.env()) for _ in range(9)]

        before = show("plan", (run.seconds for run in plans()), digits=2)
        shapes.add_crds(cluster.workload, count)
        first, *_ = runs = plans()
        after = show(f"plan with {count} CRDs", (run.seconds for run in runs), digits=2)
        asked = {request.resource for request in self.sandbox.audit("teardown") if request.verb == "list"}
        assert sum(resource.startswith("thing") for resource in asked) == count
        show("longer by", [after - before], digits=2)
        show("the first plan after they were installed: longer by", [first.seconds - before], digits=2)

    def scan(self):
        self.sandbox.reset()
        filled = account.Account(self.sandbox.aws)
        for resources, page_size in ((1000, 500), (10_000, 500), (10_000, 100)):
            filled.fill_to(resources)
            runs, calls = zip(*filled.scans(page_size, self.rounds), strict=True)
            label = f"{resources} resources, {page_size} a page"
            show(f"{label}: peak memory", (run.megabytes for run in runs), "MB", 0)
            show(f"{label}: calls", (each.total() for each in calls), "", 0)
            for kind in sorted(calls[0]):
                show(f"  {kind}", (each[kind] for each in calls), "", 0)

    def status(self, count=1000, deleted=100):
        self.sandbox.reset()
        records.add(self.sandbox, "ci", count)
        for arguments, head in (((), 1), (("-o", "json"), 0)):
            runs = [records.status(self.sandbox, *arguments) for _ in range(9)]
            assert {len(run.output.splitlines()) for run in runs} == {count + head}
            label = " ".join(("status", *arguments, f"of {count} records"))
            show(label, (run.seconds for run in runs), digits=2)
            show(f"{label}: its own CPU time", (run.cpu_seconds for run in runs), digits=2)
        show("requests", [len(self.sandbox.audit("teardown")) / 18], "", 0)
        with records.silent_server() as silent:
            for prefix, url in (("answering", None), ("silent", silent)):
                records.add(self.sandbox, prefix, deleted, url, deleted=True)
                runs = [records.status(self.sandbox, "-o", "json") for _ in self.rounds]
                show(f"and {deleted} more being deleted, {prefix}", (run.seconds for run in runs))
                show("  not looked into", (records.states(run)["not seen"] for run in runs), "", 0)

    def start(self):
        self.sandbox.reset()
        target = shapes.typical(self.sandbox).target
        for arguments in (["--help"], ["plan", target]):
            runs = [measure.command([measure.TEARDOWN, *arguments], self.sandbox.env()) for _ in range(9)]
            show(arguments[0], (run.seconds for run in runs), digits=2)


def main():
    names = ["start", "status", "crds", "typical", "fleet", "sweep", "large", "scale", "bystanders", "cloud"]
    names += ["hangs", "scan"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(names))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(names):
        parser.error(f"no such suite: {min(unknown)}")
    for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_", "KUBERNETES_"))]:
        del os.environ[name]
    with PrefectServer(ui=False, wait=False) as prefect, Sandbox() as sandbox:
        prefect.wait_until_ready()
        for name in arguments.suites or names:
            print(f"{name}: median (least to most)", flush=True)
            getattr(Suites(sandbox, prefect, arguments.rounds), name)()


if __name__ == "__main__":
    main()
