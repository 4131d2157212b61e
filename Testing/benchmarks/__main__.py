"""Print the benchmark tables. Name 'algorithms', 'features' or 'panels' to run only those."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from support import DATA

print(
    f"{os.cpu_count()} cores; {'real scans' if DATA.is_dir() else 'phantoms, as the real scans are not here'}"
)
with tempfile.TemporaryDirectory() as folder:
    for part in sys.argv[1:] or ["algorithms", "features", "panels"]:
        print()
        for cells in importlib.import_module(f"benchmarks.{part}").rows(Path(folder)):
            print("|", " | ".join(cells), "|", flush=True)
