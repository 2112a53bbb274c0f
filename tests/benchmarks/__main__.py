"""`python -m tests.benchmarks [NAME...]` runs the benchmarks, and prints a Markdown table."""

import compileall
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import hansard_tui

# An installed package is compiled, as the peers are; a checkout may not be.
compileall.compile_dir(Path(hansard_tui.__file__).parent, quiet=1)
names = sys.argv[1:] or sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
with tempfile.TemporaryDirectory(prefix="hansard-bench-") as scratch:
    os.environ["HOME"] = scratch
    for kind in ("CONFIG", "DATA", "STATE", "CACHE"):
        os.environ[f"XDG_{kind}_HOME"] = f"{scratch}/.{kind.lower()}"
    print("| Work | Measured | Target | Met |\n| --- | --- | --- | --- |")
    for name in names:
        for result in import_module(f"tests.benchmarks.bench_{name}").run(Path(scratch)):
            met = {True: "yes", False: "**no**", None: ""}[result.met]
            print(f"| {result.work} | {result.measured} | {result.target} | {met} |", flush=True)
