import numpy as np
import SimpleITK as sitk
import slicer

from driving import PanelTest, open_panel, wait
from mr_lesion_common.slicer_module import nodes, views
from prostate_localization.phantom import make_phantom
from prostate_localization.slicer_module.widget import PICKED, SHOWN
from support import read_csv, write_case


class ProstatePanel(PanelTest):
    MODULE = "ProstateCancerLocalization"

    def load(self, apply=True):
        self.inputs = self.panel.logic.load_phantom()
        wait()
        if apply:
            self.ui.apply.click()
            self.assertEqual(self.message, "")

    def assessed(self):
        return np.flatnonzero(slicer.util.arrayFromVolume(self.panel.review.probability).any((1, 2))).tolist()

    def test_apply_says_why_it_is_disabled(self):
        self.assertFalse(self.ui.apply.enabled)
        self.assertIn("ADC", self.ui.reason.text)
        self.load(apply=False)
        self.assertTrue(self.ui.apply.enabled)
        self.assertIn("71 patients", self.ui.basis.text)
        self.ui.dceType.currentIndex = 1
        self.assertIn("No shipped model", self.ui.reason.text)
        self.ui.dce.setCurrentNode(None)
        self.ui.hbv.setCurrentNode(self.inputs["adc"])
        self.assertIn("chosen twice", self.ui.reason.text)
        self.ui.hbv.setCurrentNode(None)
        open_panel("Data")
        open_panel(self.MODULE)
        self.assertTrue(self.ui.apply.enabled and self.ui.hbv.currentNode() is None)

    def test_bad_images_give_a_message_and_no_result(self):
        self.load(apply=False)
        slicer.util.arrayFromVolume(self.inputs["adc"])[:] = 0
        self.ui.apply.click()
        self.assertIn("ADC image is blank", self.message)
        self.assertIsNone(self.panel.review)

    def test_apply_shows_linked_channels_and_a_row_jumps_to_its_lesion(self):
        self.load()
        layers = [
            slicer.app.applicationLogic().GetSliceLogic(view).GetSliceCompositeNode()
            for view in views.slice_nodes()
        ]
        self.assertEqual(len({layer.GetBackgroundVolumeID() for layer in layers}), 4)
        self.assertTrue(
            all(
                layer.GetForegroundVolumeID() == self.panel.review.probability.GetID()
                and layer.GetLinkedControl()
                for layer in layers
            )
        )
        self.assertIn("not assessed", self.panel.reading.ui.notes.text)
        self.assertEqual(self.cell(0, "Side"), "left")
        views.jump((0, 0, 18))
        self.click_row(0)
        self.assertEqual(self.panel._shown(), 8)
        self.assertEqual(self.ui.adc.nodeCount(), 4)
        slicer.mrmlScene.Clear()
        wait()
        self.assertLess(slicer.app.layoutManager().layout, 100)

    def test_the_sliders_update_the_result_and_keep_step_with_the_view(self):
        self.load()
        before = float(self.cell(0, "mL"))
        self.ui.sensitivity.value = 1.5
        self.ui.crf.checked = False
        wait()
        self.assertGreater(float(self.cell(0, "mL")), before)
        self.assert_lesions_visible()
        self.panel.form.choose("scope", PICKED)
        self.ui.slice.value = 7
        self.assertEqual((self.assessed(), self.panel._shown()), ([7], 7))
        for scope, index in ((PICKED, 9), (SHOWN, 8)):
            self.panel.form.choose("scope", scope)
            views.jump(self.panel._slices().centre(index) * (-1, -1, 1))
            wait()
            self.assertEqual(self.assessed(), [index])
        views.jump((0, 0, 200))
        wait()
        self.assertIn("not on this slice", self.ui.reason.text)

    def test_edits_reach_the_table_and_export_and_outlive_a_new_run(self):
        self.load()
        self.ui.apply.click()
        self.assertEqual(len(slicer.util.getNodesByClass("vtkMRMLTableNode")), 1)
        before, edited = float(self.cell(0, "mL")), self.panel.review
        self.shrink_in_editor()
        after = float(self.cell(0, "mL"))
        self.assertLess(after, before)
        self.panel.reading.save(self.folder / "out")
        self.finish()
        self.assertAlmostEqual(
            float(read_csv(self.folder / "out/lesions.csv")[0]["Volume (mL)"]), after, delta=0.01
        )
        self.ui.apply.click()
        self.assertAlmostEqual(edited.result().volume_ml, after, delta=0.01)
        self.assertEqual((float(self.cell(0, "mL")), self.cell(0, "Review")), (after, "edited"))
        self.panel.reading.ui.results.currentIndex = 0
        self.panel.reading.ui.results.activated(0)
        self.assertIs(self.panel.review.node, edited.node)

    def test_inputs_settings_and_verdicts_survive_saving_the_scene(self):
        self.load()
        nodes.add_volume(slicer.mrmlScene, make_phantom(1)["adc"], "A second ADC")
        self.ui.dce.setCurrentNode(None)
        self.ui.sensitivity.value = 0.5
        self.click_row(0)
        self.panel.reading.ui.reject.click()
        self.reload_scene()
        self.assertEqual(self.ui.adc.currentNode().GetName(), "Phantom ADC")
        self.assertIsNone(self.ui.dce.currentNode())
        self.assertEqual((self.ui.sensitivity.value, self.cell(0, "Review")), (0.5, "rejected"))
        self.assertEqual(len(list(views.slice_nodes())), 4)
        self.panel.form.choose("scope", PICKED)
        self.ui.slice.value = 6
        self.assertEqual(self.assessed(), [6])

    def test_with_no_mask_the_zones_are_found_and_the_map_follows_their_correction(self):
        self.load(apply=False)
        self.ui.pz.setCurrentNode(None)
        self.ui.psa.value = 6
        self.ui.apply.click()
        zones, first = self.ui.pz.currentNode(), self.panel.review.original.record
        self.assertEqual(list(nodes.segment_names(zones).values()), ["PZ", "TZ"])
        self.assertAlmostEqual(first["psa_density"], 6 / first["gland_ml"], 3)
        self.assertIn("PSA density", self.panel.reading.ui.facts.text)
        self.press("4")
        open_panel("Data")
        key, t2 = zones.GetSegmentation().GetNthSegmentID(1), self.inputs["t2"]
        tz = slicer.util.arrayFromSegmentBinaryLabelmap(zones, key, t2)
        tz[11:] = 0
        slicer.util.updateSegmentBinaryLabelmapFromArray(tz, zones, key, t2)
        open_panel(self.MODULE)
        self.assertLess(self.panel.review.original.record["gland_ml"], first["gland_ml"] - 1)
        self.assertTrue(np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(zones, key, t2), tz))
        self.assertEqual(self.cell(0, "PI-RADS"), "4")

    def test_draw_opens_the_editor_with_an_empty_pz(self):
        self.load(apply=False)
        self.ui.pz.setCurrentNode(None)
        self.ui.draw.click()
        editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
        self.assertEqual(
            (slicer.util.selectedModule(), editor.activeEffect().name), ("SegmentEditor", "Paint")
        )
        open_panel(self.MODULE)
        self.assertIn("PZ mask is empty", self.ui.reason.text)

    def test_maps_are_made_in_the_background(self):
        adc = make_phantom()["adc"]
        sitk.WriteImage(
            sitk.JoinSeries([sitk.Exp(adc * -b * 1e-6) for b in (0, 800)]), str(self.folder / "dwi.nii")
        )
        self.ui.seriesPath.currentPath = str(self.folder / "dwi.nii")
        self.ui.makeDwi.click()
        self.finish()
        self.assertIn("b-values", self.message)
        (self.folder / "dwi.bval").write_text("0 800\n")
        self.ui.makeDwi.click()
        self.finish()
        self.assertTrue(
            np.allclose(
                slicer.util.arrayFromVolume(self.ui.adc.currentNode()), sitk.GetArrayFromImage(adc), atol=1
            )
        )

    def test_training_can_be_cancelled_and_its_model_is_picked(self):
        for seed in range(3):
            write_case(self.folder / f"cohort/{seed}", make_phantom(seed))
        self.ui.cohort.currentPath, self.ui.results.currentPath = (
            str(self.folder / "cohort"),
            str(self.folder),
        )
        self.ui.train.click()
        process = self.panel.bar.job.process
        self.panel.bar.ui.cancel.click()
        wait(lambda: process.poll() is not None)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["cohort"])
        self.ui.train.click()
        self.finish()
        self.assertIn("On 1 left-out case", self.message)
        self.assertIsNone(self.panel.path("model"))
        self.ui.adopt.click()
        slicer.mrmlScene.Clear()
        self.load()
        self.assertIn("2 patients", self.ui.basis.text)
