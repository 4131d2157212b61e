"""Training a lesion network on labelled cohorts."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.output import check_new_file
from mr_lesion_common.network.devices import mixed_precision, run_on
from mr_lesion_common.network.randomness import Draw
from mr_lesion_common.network.torch_unet import UNet
from mr_lesion_common.network.training import Checkpoint, digest, optimise
from mr_lesion_common.progress import Progress, silent

from ..segmentation.model import Model, load_model, save_model
from ..settings import Recipe
from .cases import read_examples
from .losses import supervised_loss
from .patches import Example, draw_paper_batch, draw_simulated_batch


def train_cohorts(
    cohorts: Sequence[str | Path],
    output: str | Path,
    recipe: Recipe,
    *,
    start: str | Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> None:
    """Train and save a model. An interrupted run goes on from `<output>.checkpoint`.

    With `start`, training continues from that model, which also labels cases that have no `lesion`.
    """
    output = Path(output)
    check_new_file(output)
    first = load_model(start) if start else None
    teacher = first.network if first else None
    cases = [
        case
        for cohort in cohorts
        for case in read_cohort(cohort, roles=["flair"] if first else ["flair", "lesion"])
    ]
    if first:
        recipe = replace(recipe, architecture=first.network.architecture, preprocessing=first.preprocessing)
    examples = read_examples(cases, recipe.preprocessing, teacher=teacher, progress=progress)
    arrays = [array for example in examples for array in (example.scan.brain, example.label)]
    checkpoint = Checkpoint(
        output.with_name(output.name + ".checkpoint"), digest((recipe, first and first.sha256), arrays)
    )
    network, steps = run_on(
        device,
        lambda on: train(examples, recipe, on, start=teacher, progress=progress, checkpoint=checkpoint),
    )
    record = {
        "recipe": asdict(replace(recipe, steps=steps)),
        "cohorts": [Path(cohort).resolve().name for cohort in cohorts],
        "scans": len(examples),
        "model_labelled_scans": sum(example.known is not None for example in examples),
        "people": len({example.person for example in examples}),
    }
    save_model(Model(network, recipe.preprocessing, [*(first.training if first else []), record]), output)
    checkpoint.path.unlink(missing_ok=True)


def train(
    examples: Sequence[Example],
    recipe: Recipe,
    device: torch.device,
    *,
    start: UNet | None = None,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> tuple[UNet, int]:
    """The trained network, and the steps it took."""
    with torch.random.fork_rng([]):
        torch.manual_seed(recipe.seed)
        network = copy.deepcopy(start) if start else UNet(recipe.architecture)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    draw_batch = draw_simulated_batch if recipe.simulate else draw_paper_batch

    def losses(draw: Draw) -> dict[str, torch.Tensor]:
        batch = draw_batch(examples, draw, n=recipe.batch, size=recipe.patch)
        with mixed_precision(device):
            log_odds = network(batch.image)
        return {
            "segmentation": supervised_loss(log_odds, batch.label, batch.weight, balanced=recipe.simulate)
        }

    optimizer = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=0.03 * recipe.simulate, foreach=True
    )
    steps = optimise(
        network,
        optimizer,
        losses,
        steps=recipe.steps,
        seed=recipe.seed,
        decay=recipe.simulate,
        message="Training",
        progress=progress,
        checkpoint=checkpoint,
    )
    return network.eval(), steps
