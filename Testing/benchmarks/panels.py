"""The panels, timed inside the Slicer that SLICER names."""

import os
import statistics
import time
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from support import CHANNELS, run_in_slicer, write_case


def rows(folder):
    if not os.environ.get("SLICER"):
        yield ("Set SLICER to time the panels",)
        return
    from . import inputs

    write_case(folder / "panel", inputs.study() | {"flair": inputs.flair()})
    write_case(folder / "panel", dict(zip(("earlier", "later"), inputs.visits(), strict=True)))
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
    ui.pz.setCurrentNode(None)
    print(f"timed|Prostate: Apply with no mask|{timed(ui.apply.click):.1f} s")
    slicer.mrmlScene.Clear()
    slicer.util.loadVolume(f"{folder}/flair.nii.gz")
    panel = open_panel("LesionTestTimeUDA")

    def time_apply():
        start, button = time.perf_counter(), panel.ui.apply.text
        panel.ui.apply.click()
        for name, until in (("unadapted", lambda: panel.review), ("adapted", lambda: panel.bar.job is None)):
            wait(until, 600)
            print(f"timed|MS: {button}, to the {name} result|{time.perf_counter() - start:.1f} s", flush=True)

    time_apply()
    first = panel.review.original
    inside = np.argwhere(sitk.GetArrayViewFromImage(first.maps["brain"])[:, ::12, ::12]) * (1, 12, 12)
    block = np.argwhere(np.ones((1, 5, 5)))
    many = {number: corner + block for number, corner in enumerate(inside[:: len(inside) // 200][:200], 1)}
    panel.present(panel.logic.show(replace(first, voxels=many), panel.ui.flair.currentNode()))
    wait()

    def drawn(action):
        action()
        slicer.util.forceRenderAllViews()

    for name, action in (
        ("the next lesion", lambda: panel.reading.step(1)),
        ("a verdict", panel.reading.ui.accept.click),
    ):
        before, whole = (
            statistics.median(timed(*call) for _ in range(9)) * 1e3 for call in ((action,), (drawn, action))
        )
        print(
            f"timed|MS, 200 lesions: {name}, before drawing; drawn|{before:.0f} ms; {whole:.0f} ms",
            flush=True,
        )
    slicer.mrmlScene.Clear()
    for control, role in ((panel.ui.flair, "later"), (panel.ui.earlier, "earlier")):
        control.setCurrentNode(slicer.util.loadVolume(f"{folder}/{role}.nii.gz"))
    wait()
    time_apply()
