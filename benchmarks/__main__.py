"""Run every speed benchmark, each in a process of its own: `python -m benchmarks [NAME...] [--quick]`."""

import argparse
import os
import platform
import subprocess
import sys

SPEED_BENCHMARKS = (
    "maps",
    "detector",
    "stream",
    "upset",
    "trends",
    "bridges",
    "rest",
    "offline",
    "dashboard",
    "report",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(SPEED_BENCHMARKS)}")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that everything runs")
    arguments = parser.parse_args()

    machine = f"{platform.system()} {platform.machine()}"
    print(f"{os.cpu_count()} cores, {machine}, Python {platform.python_version()}")
    failed = []
    for name in arguments.names or SPEED_BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", *(["--quick"] if arguments.quick else [])]
        if subprocess.run(command, check=False).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
