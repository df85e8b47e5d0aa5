"""Time tokengraft and its peers as whole processes on the same text, and print Markdown tables."""

import argparse
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from bench import HERE, Bench, megabytes
from measure import machine
from tables import ALL, USUAL


def arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12} {function.__doc__}" for name, function in ALL.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"benchmarks:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder with train/, dev/ and eval/")
    parser.add_argument(
        "names", nargs="*", metavar="benchmark", help="which to run (default: all but pack-recipe and measuring)"
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs of each row (default: 3)")
    parser.add_argument("--slow-repeats", type=int, default=1, help="runs of the slow rows (default: 1)")
    parser.add_argument("--share", type=float, default=1.0, help="use this share of the text, for a quick look")
    parser.add_argument("--limit", type=float, default=180, help="seconds to give SentencePiece (default: 180)")
    parser.add_argument("--release", default="4c44af5", metavar="COMMIT", help="for `run` and `measuring` to beat")
    parser.add_argument("--work", type=Path, default=HERE.parent / "runs" / "benchmarks", help="scratch folder")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in ALL]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(ALL)}")
    if min(options.repeats, options.slow_repeats) < 1 or not 0 < options.share <= 1:
        parser.error("repeats must be at least 1, and --share above 0 and at most 1")
    return options


def main() -> int:
    options = arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the process being timed is stopped too
    data, work = options.data.resolve(), options.work.resolve()
    bench = Bench(data, work, options.repeats, options.slow_repeats, options.share, options.limit, options.release)
    print(f"# Benchmarks\n\n{machine()}\n\nTraining text: {megabytes(bench.text())}, uncompressed.\n", flush=True)
    status = 0
    for benchmark in [ALL[name] for name in options.names] or USUAL:
        try:
            print(bench.in_rounds(benchmark), flush=True)
        except subprocess.CalledProcessError as error:  # the other tables are still worth having
            print(f"Failed: {shlex.join(map(str, error.cmd))}\n{error.output or ''}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
