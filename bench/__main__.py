"""Run benchmarks: `python -m bench NAME [ARGUMENT...]`, `python -m bench NAME...` or `all`.

A benchmark is a module of this folder with a `main(arguments)`. Outside data sets and models are
found through XNORFORGE_DATA.
"""

import ast
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

FOLDER = Path(__file__).parent


def benchmarks() -> dict[str, str]:
    """Each benchmark's name and summary, read without importing it or its rivals."""
    found = {}
    for path in sorted(FOLDER.glob("[!_]*.py")):
        module = ast.parse(path.read_bytes())
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def run_each(names: list[str]) -> int:
    """A process each, so that one's threads, memory or failure cannot affect the next."""
    failed = []
    for name in names:
        print(f"\n## {name}\n", flush=True)
        start = time.perf_counter()
        if subprocess.run([sys.executable, "-m", "bench", name], cwd=FOLDER.parent).returncode:
            failed.append(name)
        print(f"\n{name} took {time.perf_counter() - start:,.0f} s", file=sys.stderr)
    if failed:
        print(f"These did not finish: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def main(arguments: list[str]) -> int:
    known = benchmarks()
    if arguments == ["all"]:
        return run_each(list(known))
    if len(arguments) > 1 and all(name in known for name in arguments):
        return run_each(arguments)
    if arguments and arguments[0] in known:
        sys.argv[0] = f"python -m bench {arguments[0]}"
        return import_module(f"bench.{arguments[0]}").main(arguments[1:]) or 0
    print(__doc__)
    for name, summary in known.items():
        print(f"  {name:<20}{summary}")
    return 0 if arguments in ([], ["-h"], ["--help"]) else 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
