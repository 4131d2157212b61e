import numpy as np
import slicer

from driving import PanelTest, wait
from lesion_uda.phantom import make_phantom
from lesion_uda.settings import SHIPPED_MODEL
from mr_lesion_common.slicer_module import nodes, views
from support import write_case


class LesionPanel(PanelTest):
    MODULE = "LesionTestTimeUDA"

    def start(self):
        self.panel.logic.load_phantom()
        wait()
        self.ui.apply.click()
        return self.panel.bar.job.process

    def adapting(self):
        wait(lambda: self.panel.bar.job is None or len(self.panel.bar.losses.get("generated", ())) > 4)
        self.assertEqual(self.message, "")

    def test_choices_are_offered_with_their_times_and_reasons(self):
        self.assertIn("Choose the FLAIR", self.ui.reason.text)
        self.assertIn("about", self.ui.adapt.itemText(1))
        self.assertFalse(self.ui.adapt.model().item(2).isEnabled())
        self.ui.source.currentPath, self.ui.model.currentPath = str(self.folder), str(SHIPPED_MODEL)
        self.assertTrue(self.ui.adapt.model().item(2).isEnabled())
        self.ui.model.currentPath = ""
        self.assertFalse(self.ui.adapt.model().item(2).isEnabled())

    def test_the_whole_workflow(self):
        self.start()
        self.adapting()
        self.assertIn("without adaptation", self.panel.reading.ui.headline.text)
        self.assertTrue(self.panel.bar.ui.plot.visible and not self.ui.apply.enabled)
        self.click_row(1)
        self.panel.reading.ui.accept.click()
        accepted = self.cell(1, "mL")
        self.panel.bar.ui.stop.click()
        self.finish()
        wait()
        self.assertIn("before adaptation", self.panel.reading.ui.headline.text)
        self.assertIn("stopped after", self.panel.reading.ui.notes.text)
        self.assertEqual((self.cell(1, "mL"), self.cell(1, "Review")), (accepted, "accepted"))
        self.assertEqual(len(list(views.slice_nodes())), 2)
        self.assert_lesions_visible()
        self.shrink_in_editor()
        self.ui.adapt.currentIndex = 0
        headline = self.panel.reading.ui.headline.text
        self.reload_scene()
        self.assertEqual((self.panel.reading.ui.headline.text, self.cell(0, "Review")), (headline, "edited"))
        self.assertEqual(
            (self.ui.flair.currentNode().GetName(), self.ui.adapt.currentIndex), ("Phantom FLAIR", 0)
        )
        self.ui.apply.click()
        self.finish()
        wait()
        self.assertEqual(len(slicer.util.getNodesByClass("vtkMRMLTableNode")), 2)
        self.assert_lesions_visible()

    def test_the_end_of_adaptation_leaves_the_brush_on_its_lesion(self):
        self.start()
        self.adapting()
        self.click_row(2)
        centres = {number: self.panel.review.centre(number) for number in range(1, 6)}
        self.panel.reading.ui.edit.click()
        editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
        segment = editor.currentSegmentID()
        self.panel.bar.ui.stop.click()
        self.finish()
        wait()
        self.assertEqual((editor.currentSegmentID(), editor.activeEffect().name), (segment, "Paint"))
        for number, centre in centres.items():
            self.assertLess(np.linalg.norm(self.panel.review.centre(number) - centre), 7)

    def test_cancel_ends_the_child_and_keeps_the_unadapted_result(self):
        process = self.start()
        self.adapting()
        self.panel.bar.ui.cancel.click()
        wait(lambda: process.poll() is not None, 10)
        self.assertTrue(self.ui.apply.enabled and self.panel.review.listed)

    def test_closing_the_scene_ends_the_child(self):
        process = self.start()
        slicer.mrmlScene.Clear()
        wait(lambda: process.poll() is not None, 30)
        self.assertIsNone(self.panel.review)

    def test_a_t2_is_refused_with_a_message(self):
        nodes.add_volume(slicer.mrmlScene, make_phantom(contrast=(0.8, 1.05, 2.4))["flair"], "scan")
        wait()
        self.ui.apply.click()
        self.finish()
        self.assertIn("T2-weighted", self.message)
        self.assertIsNone(self.panel.review)

    def test_training_makes_and_picks_a_model(self):
        write_case(self.folder / "cohort/one", make_phantom())
        self.ui.cohort.currentPath, self.ui.results.currentPath = (
            str(self.folder / "cohort"),
            str(self.folder),
        )
        self.ui.steps.value = 2
        self.ui.train.click()
        self.finish()
        self.ui.adopt.click()
        self.assertTrue(self.panel.path("model").is_file(), self.message)
