"""Draws when each step's objects went, for several runs on one time axis."""

from matplotlib.figure import Figure

from benchmarks.shapes import TYPICAL_FLOOR

STEPS = ("load-balancers", "volumes", "nodes")


def draw(runs, file):
    figure = Figure(figsize=(9, 1.3 * len(runs) + 0.6), layout="constrained")
    for axes, (name, run) in zip(figure.subplots(len(runs), sharex=True), runs.items(), strict=True):
        first, last = min(span[0] for span in run.spans.values()), max(span[1] for span in run.spans.values())
        axes.barh("start and end", [first, run.seconds - last], left=[0, last], color="0.6")
        for step in STEPS:
            began, ended = run.spans[step]
            axes.barh(step, ended - began, left=began, color="tab:blue")
        axes.axvline(TYPICAL_FLOOR, color="tab:red", linestyle=":")
        axes.invert_yaxis()
        axes.set_title(f"{name}: {run.seconds:.1f} s", loc="left", fontsize=10)
    axes.set_xlabel("seconds from the start of the process; the dotted line is the floor")
    file.parent.mkdir(exist_ok=True)
    figure.savefig(file, dpi=100)
