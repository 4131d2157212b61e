"""The panels, timed inside the Slicer that SLICER names."""

import os
import statistics
import time

from support import CHANNELS, run_in_slicer, write_case


def rows(folder):
    if not os.environ.get("SLICER"):
        yield ("Set SLICER to time the panels",)
        return
    from . import inputs

    write_case(folder / "panel", inputs.study() | {"flair": inputs.flair()})
    printed = run_in_slicer(f"import benchmarks.panels as p; p.inside({str(folder / 'panel')!r})").stdout
    yield "In the panel", "Time"
    yield "---", "---"
    yield from (line.split("|")[1:] for line in printed.splitlines() if line.startswith("timed|"))


def inside(folder):
    import slicer

    from driving import open_panel, wait

    def timed(action, *arguments):
        start = time.perf_counter()
        action(*arguments)
        return time.perf_counter() - start

    for role in CHANNELS:
        slicer.util.loadVolume(f"{folder}/{role}.nii.gz")
    slicer.util.loadLabelVolume(f"{folder}/pz.nii.gz")
    ui = open_panel("ProstateCancerLocalization").ui
    print(f"timed|Prostate: Apply, to the new layout|{timed(ui.apply.click):.1f} s")
    changes = [timed(ui.sensitivity.setValue, value / 10) for value in range(1, 10)]
    print(
        f"timed|Prostate: a change of sensitivity, before drawing|{statistics.median(changes) * 1e3:.0f} ms"
    )
    ui.scope.currentIndex = 2
    changes = [
        timed(ui.slice.setValue, index) for index in range(int(ui.slice.minimum) + 1, int(ui.slice.maximum))
    ]
    print(f"timed|Prostate: a change of slice, before drawing|{statistics.median(changes) * 1e3:.0f} ms")
    slicer.mrmlScene.Clear()
    slicer.util.loadVolume(f"{folder}/flair.nii.gz")
    panel, start = open_panel("LesionTestTimeUDA"), time.perf_counter()
    panel.ui.apply.click()
    for name, until in (("unadapted", lambda: panel.review), ("adapted", lambda: panel.bar.job is None)):
        wait(until, 600)
        print(f"timed|MS: Apply, to the {name} result|{time.perf_counter() - start:.1f} s", flush=True)
