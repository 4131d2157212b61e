import slicer

from driving import PanelTest, wait
from lesion_uda.phantom import make_visits
from mr_lesion_common.slicer_module import views
from support import read_csv, write_case


class ChangePanel(PanelTest):
    MODULE = "LesionTestTimeUDA"

    def choose(self, adapt=0):
        self.earlier, self.later = self.panel.logic.load_phantom_visits()
        wait()
        self.ui.flair.setCurrentNode(self.later)
        self.ui.earlier.setCurrentNode(self.earlier)
        self.ui.adapt.currentIndex = adapt

    def apply(self):
        self.ui.apply.click()
        self.finish()
        wait()
        self.assertEqual(self.message, "")

    def test_changes_are_read_beside_both_scans_and_outlast_the_scene(self):
        self.choose(adapt=1)
        self.assertEqual(self.ui.apply.text, "Compare")
        self.apply()
        self.assertEqual(
            self.panel.reading.ui.headline.text, "1 new, 1 enlarged since the earlier scan; 1 resolved."
        )
        parts = [self.panel.review.part("map-earlier"), self.later, self.panel.review.part("map-difference")]
        self.assertEqual(self.backgrounds(), [part.GetID() for part in parts])
        self.assertTrue(
            all(logic.GetSliceCompositeNode().GetLinkedControl() for logic in views.slice_logics())
        )
        self.assertEqual([self.cell(row, "Change") for row in range(3)], ["new", "enlarged", "resolved"])
        self.press("AX")
        self.reload_scene()
        self.assertEqual(self.panel.reading.ui.headline.text, "1 new since the earlier scan; 1 resolved.")
        self.assertEqual(self.ui.earlier.currentNode().GetName(), "Phantom FLAIR, earlier")
        self.panel.reading.save(self.folder / "out")
        self.finish()
        self.assertEqual(
            [row["Review"] for row in read_csv(self.folder / "out/changes.csv")], ["accepted", ""]
        )

    def test_verdicts_on_lesions_and_on_changes_stay_apart(self):
        self.choose()
        self.ui.earlier.setCurrentNode(None)
        self.apply()
        self.press("X")
        self.ui.earlier.setCurrentNode(self.earlier)
        self.apply()
        self.assertEqual(self.statuses, {1: "", 2: "", 3: ""})
        self.press("A")
        self.apply()
        self.assertEqual(self.statuses, {1: "accepted", 2: "", 3: ""})
        self.ui.earlier.setCurrentNode(None)
        self.apply()
        self.assertEqual(list(self.statuses.values()), ["rejected", "", "", "", ""])

    def test_a_comparison_in_a_worklist_is_neither_taken_for_the_case_nor_lost(self):
        earlier, later = make_visits()
        for name in "ab":
            write_case(self.folder / "cohort" / name, {"flair": later["flair"]})
        self.ui.adapt.currentIndex = 0
        self.panel.worklist.open(self.folder / "cohort")
        self.finish()
        path = write_case(self.folder, {"before": earlier["flair"]})["before"]
        self.ui.earlier.setCurrentNode(slicer.util.loadVolume(str(path)))
        self.apply()
        self.press("AAA")
        review = self.panel.review
        self.press("C")
        self.finish()
        self.assertFalse(self.panel.worklist.worklist.is_done("a"))
        self.assertTrue(review.whole and review.part("reference"))
        self.assertIsNone(self.ui.earlier.currentNode())

    def test_one_scan_cannot_be_both(self):
        self.choose()
        self.ui.earlier.setCurrentNode(self.later)
        self.assertIn("the FLAIR itself", self.ui.reason.text)
        self.assertFalse(self.ui.apply.enabled)
