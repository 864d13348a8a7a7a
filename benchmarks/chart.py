"""The table and the plot of a folder's matrix.tsv, with the jobs in the order of their lead over the fastest peer.

python benchmarks/chart.py DIR
"""

import sys
from pathlib import Path

import pandas as pd
from inputs import machine
from matplotlib.figure import Figure

INTERFACES = ("command", "python", "mpiexec")
GOAL = 10
OURS, THEIRS = "#2f6fb0", "#d98324"


def side_by_side(rows: pd.DataFrame) -> pd.DataFrame:
    """A row per job and device: the warm Python call, with the fastest peer. A stopped one may be slower still."""
    peers = rows[~rows.runner.isin(INTERFACES)].dropna(subset="learning").sort_values(["learning", "stopped"])
    ours = rows[rows.runner == "python"].merge(peers.drop_duplicates("job"), "left", "job", suffixes=("", "_peer"))
    ours["stopped_peer"] = ours.stopped_peer.eq(True)
    return ours.assign(lead=ours.learning_peer / ours.learning).sort_values("lead", kind="stable")


def table(rows: pd.DataFrame) -> str:
    header = ["Job", "Variables x rows", "Device", "Learning, s", "Command / Python / mpiexec, wall s", "GB"]
    header += ["Fastest peer", "Its learning, s", "Its wall, s", "Lead", "Agreement"]
    lines = [header, ["---"] * len(header)]
    for job in side_by_side(rows).itertuples():
        runs = rows[(rows.job == job.job) & (rows.device == job.device) & rows.runner.isin(INTERFACES)]
        differ = " (RESULTS DIFFER)" * bool((runs.agreement < 1).any())
        cells = [
            job.job + differ,
            job.shape,
            job.device,
            f"{job.learning:g}",
            " / ".join(map("{:g}".format, runs.wall)),
        ]
        over, peer = "over " * job.stopped_peer, [""] * 5
        if pd.notna(job.lead):
            times = [f"{over}{seconds:g}" for seconds in (job.learning_peer, job.wall_peer)]
            same = "" if job.stopped_peer else f"{job.agreement_peer:.2f}"
            peer = [job.runner_peer, *times, f"{over}{job.lead:,.{int(job.lead < GOAL)}f}", same]
        lines.append([*cells, f"{runs.gigabytes.max():.2f}", *peer])
    failures = [f"- {row.runner}, {row.job}: {row.note}" for row in rows.dropna(subset="note").itertuples()]
    return "\n".join(
        [*(f"| {' | '.join(cells)} |" for cells in lines), *["\nNo result:\n"] * bool(failures), *failures]
    )


def plot(rows: pd.DataFrame) -> Figure:
    jobs = side_by_side(rows)[::-1].reset_index()
    figure = Figure(figsize=(10, 1.2 + 0.2 * len(jobs)), layout="constrained")
    axes, places = figure.add_subplot(xscale="log", xlabel="Seconds of learning", ylim=(-1, len(jobs))), jobs.index
    axes.hlines(places, jobs.learning, jobs.learning_peer.fillna(jobs.learning), "0.8")
    axes.scatter(jobs.learning, places, c=OURS, label="gpubn", zorder=2)
    axes.scatter(GOAL * jobs.learning, places, c="0.4", marker="|", label=f"{GOAL} times that", zorder=2)
    for stopped, marker, label in ((False, "o", "fastest peer"), (True, ">", "stopped")):
        peers = jobs[jobs.stopped_peer == stopped]
        axes.scatter(peers.learning_peer, peers.index, c=THEIRS, marker=marker, label=label, zorder=2)
    axes.set_yticks(places, jobs.job + jobs.device.map({"cpu": "", "cuda": " (GPU)"}), size=8)
    axes.grid(axis="x", color="0.92")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    measured = pd.read_csv(folder / "matrix.tsv", sep="\t")
    (folder / "matrix.md").write_text(f"{machine()}\n\n{table(measured)}\n", encoding="utf-8")
    plot(measured).savefig(folder / "matrix.png", dpi=100)
    print(f"Wrote matrix.md and matrix.png to {folder}.")
