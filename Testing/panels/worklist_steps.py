"""Three cases read by keyboard, in two runs of Slicer. MRLESION_WORKLIST names a batch's output."""

import os
from pathlib import Path

import slicer

from driving import PanelTest
from support import read_csv

RESULTS = Path(os.environ["MRLESION_WORKLIST"])


class BeforeRestart(PanelTest):
    MODULE = "ProstateCancerLocalization"

    def test_one_case_is_finished_and_one_begun(self):
        self.panel.worklist.open(RESULTS)
        self.press("4AXC")
        self.assertEqual((self.message, self.panel.review.label, self.statuses), ("", "b", {1: "", 2: ""}))
        self.assertEqual(len(slicer.util.getNodesByClass("vtkMRMLTableNode")), 1)
        self.press("X")
        print("All passed", flush=True)
        os._exit(0)  # As if Slicer had crashed.


class AfterRestart(PanelTest):
    MODULE = "ProstateCancerLocalization"

    def test_reading_goes_on_and_its_cases_train_a_model(self):
        self.panel.worklist.open(RESULTS)
        self.assertEqual((self.panel.review.label, self.statuses), ("b", {1: "rejected", 2: ""}))
        self.press("AC")
        self.finish()  # The third case has no result yet.
        self.press("AAC")
        self.assertIn("No further case", self.message)
        rows = read_csv(RESULTS / "reviewed/summary.csv")
        self.assertEqual(
            [(row["Status"], row["Lesions"], row["Rejected"]) for row in rows],
            [("read", "1", "1")] * 2 + [("read", "2", "0")],
        )
        self.assertEqual(read_csv(RESULTS / "reviewed/a/lesions.csv")[0]["PI-RADS"], "4")
        self.ui.cohort.currentPath, self.ui.results.currentPath = str(RESULTS / "reviewed"), str(self.folder)
        self.ui.train.click()
        self.finish()
        self.assertIn("On 1 left-out case", self.message)
