"""Every feature end to end, in a process of its own: seconds and peak memory."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from support import CHANNELS, ROOT, write_case

from . import inputs

VISITS = ("earlier", "later")
PROSTATE, LESION = (
    [sys.executable, "-m", f"{package}.cli"] for package in ("prostate_localization", "lesion_uda")
)


# A process starts with its parent's peak memory as its own, so a small one stands between.
METER = (
    "import resource as r, subprocess as s, sys, time; start = time.perf_counter(); "
    "printed = s.run(sys.argv[1:], stdout=s.PIPE, check=True).stdout; "
    "print(time.perf_counter() - start, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss, *printed.decode().split()[-1:])"
)


def measure(command, *, output=None, own_time=False):
    """The wall time, or what the process prints as its own time, and the peak memory of its largest process."""
    metered = [sys.executable, "-c", METER, *command, *(["-o", output] if output else [])]
    wall, peak, *own = subprocess.run(metered, capture_output=True, check=True).stdout.split()
    if output:
        shutil.rmtree(output) if output.is_dir() else output.unlink()
    gigabytes = int(peak) / (2**30 if sys.platform == "darwin" else 2**20)
    return f"{float(own[0] if own_time else wall):.1f} s, {gigabytes:.1f} GB"


def logic(*arguments):
    return [ROOT / ".venv/slicer/bin/python", "-m", "benchmarks.features", *arguments]


def rows(folder):
    yield "Feature", "Command", "Command, 10x", "Logic", "Logic, 10x"
    yield ("---",) * 5
    output, study, flair = folder / "output", inputs.study(), inputs.flair()

    def row(name, commands, calls=()):
        cells = [measure(command, output=output) for command in commands] + [""] * (2 - len(commands))
        return (
            name,
            *cells,
            *[measure(logic(*call), own_time=True) for call in calls],
            *[""] * (2 - len(calls)),
        )

    cases = [
        write_case(folder / "usual", study),
        write_case(folder / "large", {role: inputs.finer(image) for role, image in study.items()}),
    ]
    commands = [
        [*PROSTATE, "predict", *(f"--{role}={case[role]}" for role in (*CHANNELS, "pz"))] for case in cases
    ]
    yield row(
        "Prostate `predict`, four channels", commands, [("predict", case["pz"].parent) for case in cases]
    )
    whole = [[*PROSTATE, "predict", *(f"--{role}={case[role]}" for role in CHANNELS[:3])] for case in cases]
    yield row(
        "Prostate `predict`, no mask, three channels", whole, [("gland", case["pz"].parent) for case in cases]
    )
    yield row("`zones`", [[*PROSTATE, "zones", case["t2"]] for case in cases])
    if taps := os.environ.get("TAPS"):
        yield (
            "TAPS on the same T2, gland only",
            measure([*shlex.split(taps), cases[0]["t2"], folder / "taps.nii.gz"]),
            "",
            "",
            "",
        )
    for kind, frames, most in (("dwi", inputs.diffusion(), 10), ("dce", inputs.dynamic(), 7)):
        paths = [inputs.write_frames(frames, folder / f"{kind}{times}.nii", times) for times in (1, most)]
        name = f"`{kind}`" + " (7x: 10x is past the size limit)" * (most < 10)
        yield row(name, [[*PROSTATE, kind, path] for path in paths], [(kind, path) for path in paths])
    cohorts = [inputs.cancer_slices(folder / f"slices-{copies}", copies) for copies in (1, 10, 135)]
    yield row("Prostate `train`, 14 slices", [[*PROSTATE, "train", cohort] for cohort in cohorts[:2]])
    yield row("Prostate `train`, 1,890 slices (a million pixels)", [[*PROSTATE, "train", cohorts[2]]])
    yield row("Prostate `evaluate`, 14 slices", [[*PROSTATE, "evaluate", cohorts[0]]])
    yield row("Prostate `batch`, 14 slices", [[*PROSTATE, "batch", cohort] for cohort in cohorts[:2]])
    scans = [
        write_case(folder / "heads" / name, {"flair": image})["flair"]
        for name, image in (("usual", flair), ("large", inputs.finer(flair)), ("thin", inputs.thin_flair()))
    ]
    for adapt in ("none", "quick"):
        for name, paths in (("thick slices", scans[:2]), ("1 mm", scans[2:])):
            commands = [[*LESION, "segment", path, "--adapt", adapt] for path in paths]
            yield row(f"MS `segment --adapt {adapt}`, {name}", commands, [(adapt, path) for path in paths])
    pairs = [
        write_case(
            folder / f"visits-{times}",
            {role: inputs.finer(image, times) for role, image in zip(VISITS, inputs.visits(), strict=True)},
        )
        for times in (1, 10)
    ]
    for adapt in ("none", "quick"):
        commands = [[*LESION, "compare", *pair.values(), "--adapt", adapt] for pair in pairs]
        yield row(
            f"MS `compare --adapt {adapt}`, 3 mm",
            commands,
            [(f"compare-{adapt}", pair["later"].parent) for pair in pairs],
        )
    yield row(
        "MS `batch --adapt none`, those three scans",
        [[*LESION, "batch", folder / "heads", "--adapt", "none"]],
    )


def time_logic(kind, path):
    """Prints the seconds of one call on nodes that are already loaded."""
    import slicer

    from lesion_uda.settings import Settings
    from lesion_uda.slicer_module.logic import LesionTestTimeUDALogic
    from mr_lesion_common.slicer_module.nodes import add_volume
    from prostate_localization.slicer_module.logic import ProstateCancerLocalizationLogic

    scene = slicer.vtkMRMLScene()

    def load(file, role):
        return add_volume(scene, sitk.ReadImage(str(file)), role)

    if kind in ("predict", "gland"):
        roles = (*CHANNELS, "pz") if kind == "predict" else CHANNELS[:3]
        nodes = {role: load(path / f"{role}.nii.gz", role) for role in roles}
        call = partial(ProstateCancerLocalizationLogic(scene).predict, **nodes)
    elif kind in ("dce", "dwi"):
        call = partial(ProstateCancerLocalizationLogic(scene).make_maps, kind, path)
    elif kind.startswith("compare-"):
        visits = [load(path / f"{role}.nii.gz", role) for role in VISITS]
        call = partial(
            LesionTestTimeUDALogic(scene).compare, *visits, Settings(kind.removeprefix("compare-"))
        )
    else:
        call = partial(LesionTestTimeUDALogic(scene).segment, load(path, "flair"), Settings(kind))
    start = time.perf_counter()
    call()
    print(time.perf_counter() - start)
    time.sleep(0.3)  # The child is reaped, so that its memory counts.


if __name__ == "__main__":
    time_logic(sys.argv[1], Path(sys.argv[2]))
