"""The reading loop, which both panels share."""

import numpy as np
import slicer

from driving import PanelTest, open_panel, wait
from lesion_uda.phantom import LESIONS, make_phantom
from mr_lesion_common.geometry import swap_lps_ras
from mr_lesion_common.slicer_module import nodes, views
from support import ROOT, read_csv


class Reading(PanelTest):
    MODULE = "LesionTestTimeUDA"

    def segment(self, name, lesions):
        flair = nodes.add_volume(slicer.mrmlScene, make_phantom(lesions=lesions)["flair"], name)
        self.ui.flair.setCurrentNode(flair)
        self.panel.form.choose("adapt", "none")
        self.ui.apply.click()
        self.finish()
        self.assertEqual(self.message, "")
        return flair

    def test_two_patients_are_read_by_keyboard_in_one_scene(self):
        reading, one = self.panel.reading, self.segment("First FLAIR", LESIONS)
        self.press("AXNAUP")
        self.assertEqual([self.statuses[number] for number in (1, 2, 3, 4)], ["accepted", "rejected", "", ""])
        self.assertEqual((reading.table.selection, reading.ui.count.text[:5]), ([3], "2 of "))
        first, verdicts = self.panel.review, self.statuses
        point, normal = views.plane(next(views.slice_nodes()))
        self.assertAlmostEqual(normal @ (point - swap_lps_ras(first.centre(3))), 0, delta=0.5)
        self.press("H")
        self.assertFalse(
            first.segmentation.GetDisplayVisibility() or reading.highlight.node.GetDisplayVisibility()
        )
        self.press("H")
        self.assert_lesions_visible()
        other = self.segment("Second FLAIR", LESIONS[:2])
        self.assertFalse(first.segmentation.GetDisplayVisibility() or any(self.statuses.values()))
        self.press("X")
        self.ui.flair.setCurrentNode(one)
        self.assertEqual((self.statuses, self.backgrounds()), (verdicts, [one.GetID()]))
        self.ui.flair.setCurrentNode(
            nodes.add_volume(slicer.mrmlScene, make_phantom(2)["flair"], "Third FLAIR")
        )
        self.assertIsNone(self.panel.review)
        self.assertEqual(self.backgrounds(), [self.ui.flair.currentNodeID])
        self.ui.flair.setCurrentNode(other)
        self.assertEqual(self.statuses[1], "rejected")

    def test_sorting_adding_three_planes_and_saving(self):
        reading = self.panel.reading
        self.segment("FLAIR", LESIONS)
        reading.table.sort(4, descending=False)
        volumes = [row["Volume (mL)"] for row in reading.table.rows]
        self.assertEqual((volumes, reading.table.selection), (sorted(volumes), [1]))
        review = self.panel.review
        centre, size = review.centre(1), len(review.measured[1].voxels)
        review.segmentation.RemoveSegment(review.segment_id(1))
        wait()
        self.press("M")
        self.click_at(centre)
        [number] = reading.table.selection
        self.assertEqual(self.statuses[number], "accepted, added")
        self.assertAlmostEqual(len(review.measured[number].voxels) / size, 1, delta=0.35)
        reading.ui.planes.click()
        self.assertEqual(
            len({tuple(np.abs(views.plane(view)[1]).round()) for view in views.slice_nodes()}), 3
        )
        reading.ui.label.setText("<b>Case 7")
        reading.ui.label.textEdited("")
        reading.save(self.folder / "out")
        self.finish()
        self.assertIn("&lt;b&gt;Case 7", (self.folder / "out/report.html").read_text("utf-8"))
        self.assertEqual(read_csv(self.folder / "out/lesions.csv")[-1]["Review"], "accepted, added")

    def test_a_scene_of_release_0_1_opens_whole_in_both_panels(self):
        slicer.util.loadScene(str(ROOT / "Testing/formats/panels-1.mrb"))
        wait()
        self.assertEqual([self.panel.form.choice(name) for name in ("adapt", "device")], ["quick", "cpu"])
        self.assertEqual([self.statuses[number] for number in (1, 2, 3)], ["accepted", "rejected", ""])
        self.press("A")
        self.assertEqual(self.statuses[3], "accepted")
        self.panel = open_panel("ProstateCancerLocalization")
        choices = [self.panel.form.choice(name) for name in ("scope", "preset", "dceType")]
        self.assertEqual((choices, self.statuses), (["picked", "paper", "iauc30"], {1: "rejected"}))
