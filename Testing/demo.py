"""Run both commands on generated phantoms, and save their overlays."""

import sys
from pathlib import Path

from lesion_uda import phantom as head
from lesion_uda.files import compare_files, segment_files
from lesion_uda.settings import Settings as LesionSettings
from mr_lesion_common.io.output import unused_path
from mr_lesion_common.report import key_slices
from prostate_localization import phantom as pelvis
from prostate_localization.files import predict_files
from prostate_localization.reading import StudyFiles
from prostate_localization.settings import Settings as ProstateSettings
from support import write_case

folder = unused_path(Path(sys.argv[1]))
print("These are generated phantoms: they show the workflow, not accuracy on patients.")

files = write_case(folder / "prostate-phantom", pelvis.make_phantom())
channels = {name: files[name] for name in ("t2", "adc", "hbv", "ktrans")}
results = {"prostate": predict_files(StudyFiles(channels), folder / "prostate", ProstateSettings())}

print("Segmenting the FLAIR and adapting to it, which takes under a minute...", flush=True)
files = write_case(folder / "flair-phantom", head.make_phantom())
results["ms"] = segment_files(files["flair"], folder / "ms", LesionSettings())

print("Comparing two visits...", flush=True)
earlier, later = (
    write_case(folder / f"visit-{number}-phantom", visit)["flair"]
    for number, visit in enumerate(head.make_visits(), 1)
)
results["change"] = compare_files(earlier, later, folder / "change", LesionSettings("none"))

for name, result in results.items():
    key_slices(result)[0].save(folder / f"{name}-overlay.png")
    print(f"\n{result.TITLE}: {result.headline()}")
    print(f"  Overlay: {folder / f'{name}-overlay.png'}\n  Report:  {folder / name / 'report.html'}")
