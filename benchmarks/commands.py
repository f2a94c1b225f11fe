"""The commands that follow a finished `raysearch tune ccs-race`, start to exit."""

import statistics

from benchmarks.processes import timed

COMMANDS = [
    "--help",
    "list",
    "show ccs-race",
    "trials ccs-race",
    "tune ccs-race",
    "prepare ccs-race",
    "report ccs-race",
]


def main():
    print("\nCommands on a finished search")
    for command in COMMANDS:
        times = [timed("raysearch", *command.split()) for _ in range(3)]
        print(f"  {command:<20} {statistics.median(times):5.2f} s ({min(times):.2f} to {max(times):.2f})", flush=True)
