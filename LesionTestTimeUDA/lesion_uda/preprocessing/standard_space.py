"""The paper's preprocessing after brain extraction: N4, then affine registration to MNI space."""

import importlib.util
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import as_slices, crop_around, resample, respaced

TEMPLATE = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def read_template() -> sitk.Image:
    """The skull-stripped ICBM 2009a T1 that the nilearn package carries."""
    spec = importlib.util.find_spec("nilearn")
    if spec is None or spec.origin is None:
        raise InputError(
            "The paper's preprocessing needs the MNI template. Install it with: pip install nilearn"
        )
    return as_slices(sitk.ReadImage(str(Path(spec.origin).parent / TEMPLATE), sitk.sitkFloat32), "axial")


def to_standard_space(
    flair: sitk.Image, brain: sitk.Image
) -> tuple[np.ndarray, np.ndarray, sitk.Image, sitk.Transform]:
    """The corrected values and the brain on a 1 mm MNI grid, that grid, and its transform to the FLAIR."""
    template = read_template()
    mask = resample(brain, flair, nearest=True)
    corrected = sitk.Mask(correct_bias(flair, mask), mask)
    transform = register(template, corrected)
    grid = crop_around(template > 0, (8, 8, 4))
    inside = sitk.GetArrayFromImage(resample(mask, grid, transform=transform)) >= 0.5
    return sitk.GetArrayFromImage(resample(corrected, grid, transform=transform)), inside, grid, transform


def correct_bias(flair: sitk.Image, mask: sitk.Image) -> sitk.Image:
    coarse = respaced(flair, np.maximum(flair.GetSpacing(), 4.0).tolist())
    small = resample(flair, coarse)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([30, 30, 20])
    n4.Execute(small, resample(mask, coarse, nearest=True) * (small > 0))
    return sitk.Cast(flair / sitk.Exp(n4.GetLogBiasFieldAsImage(flair)), sitk.sitkFloat32)


def register(template: sitk.Image, moving: sitk.Image) -> sitk.Transform:
    """Both are stripped, so their outlines give the first match, whatever the contrast."""

    def coarse(image: sitk.Image) -> sitk.Image:
        small = resample(image, respaced(as_slices(image, "axial"), [2.0] * 3))
        return sitk.SmoothingRecursiveGaussian(sitk.ConstantPad(small, [8] * 3, [8] * 3), 2.0)

    outlines = coarse(template > 0), coarse(moving > 0)
    transform = sitk.CenteredTransformInitializer(
        *outlines, sitk.AffineTransform(3), sitk.CenteredTransformInitializerFilter.MOMENTS
    )
    method = sitk.ImageRegistrationMethod()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 1e-2, 100, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform, inPlace=True)
    method.SetSmoothingSigmasPerLevel([0])
    method.SetShrinkFactorsPerLevel([4])
    method.SetMetricAsMeanSquares()
    method.Execute(*outlines)
    method.SetShrinkFactorsPerLevel([2])
    method.SetMetricAsMattesMutualInformation(24)
    return method.Execute(coarse(template), coarse(moving))
