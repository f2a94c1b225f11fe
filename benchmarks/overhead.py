"""Tracked trials that report ten times and do nothing, start to exit."""

from benchmarks import processes

TRIALS, STOCK_TRIALS = 2000, 200  # the stock stack only slows down as it goes


def main():
    theirs = STOCK_TRIALS / processes.stock("tune", processes.empty_search(STOCK_TRIALS), "nothing")[0] * 60
    ours = TRIALS / processes.ours(processes.empty_search(TRIALS))[0] * 60
    print(f"\nEmpty trials a minute: the stock stack {theirs:.0f}, raysearch {ours:.0f} ({ours / theirs:.1f}x)")
