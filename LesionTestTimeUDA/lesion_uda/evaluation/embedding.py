"""The paper's t-SNE picture of the features behind single pixels."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from PIL import Image
from sklearn.manifold import TSNE

from mr_lesion_common.network.devices import to_array
from mr_lesion_common.network.randomness import RandomSource
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.reporting.figures import new_figure, render

from ..preprocessing.labelled import LabelledScan
from ..synthesis.pool import draw_scans
from ..training.patches import draw_patches

PIXELS = 150


def plot_features(
    networks: Mapping[str, TorchUNet], domains: Mapping[str, Sequence[LabelledScan]]
) -> Image.Image:
    """One panel a network, with lesion and background pixels of each domain."""
    figure = new_figure(len(networks))
    for axes, (title, network) in zip(figure.axes, networks.items(), strict=True):
        groups = {
            f"{domain} {kind}": features
            for domain, examples in domains.items()
            for kind, features in zip(("lesion", "background"), _features(network, examples), strict=True)
        }
        points = TSNE(perplexity=25, max_iter=400, random_state=0).fit_transform(
            np.concatenate(list(groups.values()))
        )
        for name, part in zip(
            groups, np.split(points, np.cumsum([len(group) for group in groups.values()])), strict=False
        ):
            axes.scatter(part[:, 0], part[:, 1], s=12, marker="x" if "lesion" in name else ".", label=name)
        axes.set(title=title, xticks=[], yticks=[])
    figure.axes[0].legend()
    return render(figure)


@torch.inference_mode()
def _features(network: TorchUNet, examples: Sequence[LabelledScan]) -> list[np.ndarray]:
    random = RandomSource(seed=0, device=network.device)
    shape = network.architecture
    patches = draw_patches(
        draw_scans(examples, random.rng, 12), random, size=128, slices=shape.inputs, focus=1
    )
    features = network.features(patches.image)[-1].permute(0, 2, 3, 1)
    label, image = (
        x[:, x.shape[1] // 2, :: shape.cell[0], :: shape.cell[1]] for x in (patches.label, patches.image)
    )
    classes = [to_array(features[mask]) for mask in (label > 0.5, (label == 0) & (image > 0))]
    return [random.rng.permutation(pixels)[:PIXELS] for pixels in classes]
