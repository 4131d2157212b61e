"""The `train` command: cohort folders in, a model file out. torch is imported only once it runs."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.output import check_new_file
from mr_lesion_common.network.numpy_unet import NumpyUNet
from mr_lesion_common.progress import Progress, silent

from ..segmentation.model import Model, load_model, save_model
from ..settings import Recipe
from .cases import read_labelled_scans


def train_cohorts(
    cohorts: Sequence[str | Path],
    output: str | Path,
    recipe: Recipe,
    *,
    start: str | Path | None = None,
    heads: Path | None = None,
    shapes: Path | None = None,
    device: str = "auto",
    workers: int = 0,
    leave_out: Collection[str] = (),
    progress: Progress = silent,
) -> None:
    """Train and save a model. An interrupted run goes on from `<output>.checkpoint`.

    With `start`, training continues from that model, which also labels cases that have no `lesion`.
    `heads` is a folder of label maps to generate scans from, and `shapes` one of lesion masks for their lesions.
    `workers` processes cut the patches, for a GPU that one cannot keep busy.
    """
    output = Path(output)
    if workers < 0:
        raise InputError(f"There cannot be {workers} workers. Give 0 or more.")
    check_new_file(output)
    if not (cohorts or heads):
        raise InputError("There is nothing to train on. Give a cohort, or label maps of heads.")
    if heads and recipe.augmentation == "paper":
        raise InputError(
            "The paper's training generates no scans. Leave the heads out, or use the compact preset."
        )
    first = load_model(start) if start else None
    roles = ["flair"] if first else ["flair", "lesion"]
    cases = [
        case
        for cohort in cohorts
        for case in read_cohort(cohort, roles=roles)
        if case.person not in leave_out
    ]
    weights = first.network if first else None
    if first:
        recipe = replace(
            recipe,
            architecture=first.network.architecture,
            preprocessing=first.preprocessing,
            decision=first.decision,
        )
    examples = read_labelled_scans(
        cases, recipe.preprocessing, teacher=NumpyUNet(weights) if weights else None, progress=progress
    )

    from mr_lesion_common.network.checkpoint import Checkpoint
    from mr_lesion_common.network.devices import run_on

    from .lesions import train
    from .material import read_material

    material = read_material(examples, heads, shapes)
    checkpoint = Checkpoint.beside(output, (recipe, first and first.sha256), material.fingerprint())
    network, steps = run_on(
        device,
        lambda on: train(
            material, recipe, on, start=weights, workers=workers, progress=progress, checkpoint=checkpoint
        ),
    )
    record = {
        "recipe": asdict(recipe.with_schedule(steps=steps)),
        "cohorts": [Path(cohort).resolve().name for cohort in cohorts],
        "scans": len(examples),
        "model_labelled_scans": sum(example.known is not None for example in examples),
        "heads": len(material.heads),
        "shapes": len(material.shapes),
        "people": len({example.person for example in examples}),
    }
    history = [*(first.training if first else []), record]
    save_model(Model(network, recipe.preprocessing, recipe.decision, history), output)
    checkpoint.path.unlink(missing_ok=True)
