"""The Prostate Cancer Localization module. Its Widget and Logic classes load when first used."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from mr_lesion_common.slicer_module.entry import lazy_classes, on_startup

__getattr__ = lazy_classes("ProstateCancerLocalization", "prostate_localization")


class ProstateCancerLocalization(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Prostate Cancer Localization")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Colors", "Segmentations", "Tables", "Volumes"]
        parent.contributors = ["MRLesionTools contributors"]
        parent.helpText = _(
            "Maps cancer in the whole prostate from T2 and ADC, with high-b and a DCE map if you have them. "
            "Check the images and press Apply. Accept (A) or reject (X) each lesion, then save the report."
        )
        parent.acknowledgementText = _(
            "The method follows Artan et al., cost-sensitive SVM and CRF. The shipped models rest on PROSTATEx "
            "images and PI-CAI annotations, and are for non-commercial use."
        )
        icon = self.resourcePath("Icons/ProstateCancerLocalization.png")
        on_startup(
            [
                {
                    "sampleName": "Prostate phantom",
                    "uris": "",
                    "customDownloader": _load_phantom,
                    "thumbnailFileName": icon,
                }
            ]
        )


class ProstateCancerLocalizationTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_the_phantom_is_mapped()

    def test_the_phantom_is_mapped(self) -> None:
        from prostate_localization.slicer_module.self_test import check_phantom

        slicer.mrmlScene.Clear()
        check_phantom(__getattr__("ProstateCancerLocalizationLogic")())
        self.delayDisplay(_("Test passed"))


def _load_phantom(_source: object) -> None:
    loaded = __getattr__("ProstateCancerLocalizationLogic")().load_phantom()
    slicer.util.setSliceViewerLayers(background=loaded["t2"], fit=True, rotateToVolumePlane=True)
