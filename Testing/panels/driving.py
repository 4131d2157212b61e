"""Driving a panel inside Slicer as a user would."""

import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
import slicer

from mr_lesion_common.slicer_module import views


def run(name):
    suite = unittest.defaultTestLoader.loadTestsFromName(name)
    outcome = unittest.TextTestRunner(sys.stdout, verbosity=2).run(suite)
    assert outcome.wasSuccessful() and outcome.testsRun
    print("All passed", flush=True)


def wait(until=None, seconds=120):
    """Let the application run until a condition holds, or for a moment."""
    deadline = time.monotonic() + (seconds if until else 0.45)
    while not (until and until()):
        if time.monotonic() > deadline:
            assert not until, "waited in vain"
            return
        slicer.app.processEvents()
        time.sleep(0.005)


def open_panel(module):
    slicer.util.selectModule(module)
    wait()
    return slicer.util.getModuleWidget(module)


class PanelTest(unittest.TestCase):
    MODULE = ""

    def setUp(self):
        # An exception in a slot is only printed, so it is caught here.
        self.raised = []
        self.addCleanup(setattr, sys, "excepthook", sys.excepthook)
        sys.excepthook = lambda *error: (self.raised.append(error[1]), sys.__excepthook__(*error))
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        slicer.mrmlScene.Clear()
        self.panel = open_panel(self.MODULE)
        self.ui = self.panel.ui
        self.panel.reading.table.order = "Lesion", False
        for name in self.panel.KEPT:
            getattr(self.ui, name).currentPath = ""

    def tearDown(self):
        slicer.mrmlScene.Clear()
        wait()
        self.assertEqual(self.raised, [])

    @property
    def message(self):
        return self.panel.bar.ui.message.text

    def finish(self):
        wait(lambda: self.panel.bar.job is None)

    def click_row(self, row):
        table = self.panel.reading.ui.lesions
        table.setCurrentCell(row, 0)
        table.cellClicked(row, 0)

    def press(self, keys):
        """Each key must be the shortcut of this panel alone."""
        for key in keys:
            found = slicer.util.mainWindow().findChildren("QShortcut")
            [shortcut] = [one for one in found if one.enabled and one.key.toString() == key]
            shortcut.activated()

    @property
    def statuses(self):
        return {row["Lesion"]: row["Review"] for row in self.panel.review.listed}

    def backgrounds(self):
        return [logic.GetSliceCompositeNode().GetBackgroundVolumeID() for logic in views.slice_logics()]

    def cell(self, row, title):
        table = self.panel.reading.ui.lesions
        titles = [table.horizontalHeaderItem(column).text() for column in range(table.columnCount)]
        if title == "Review":
            return self.panel.reading.table.rows[row][title]
        return table.item(row, titles.index(title)).text()

    def click_at(self, ras, drag=0):
        view = list(views.slice_nodes())[-1]
        to_pixels = np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()))
        x, y = (to_pixels @ [*ras, 1])[:2].astype(int).tolist()
        widget = slicer.app.layoutManager().sliceWidget(view.GetLayoutName())
        slicer.util.clickAndDrag(widget, start=(x - drag, y), end=(x + drag, y), steps=3)

    def assert_lesions_visible(self):
        node = self.panel.review.segmentation
        shown = [
            node.GetDisplayNode().GetSegmentVisibility(key) for key in node.GetSegmentation().GetSegmentIDs()
        ]
        self.assertTrue(shown and all(shown) and node.GetDisplayVisibility())

    def shrink_in_editor(self):
        """Press Edit on the first lesion, drag Segment Editor's eraser through it, and come back."""
        self.click_row(0)
        shown = self.backgrounds()
        self.panel.reading.ui.edit.click()
        self.assertEqual(self.backgrounds(), shown)
        editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
        self.assertIs(editor.segmentationNode(), self.panel.review.segmentation)
        editor.setActiveEffectByName("Erase")
        editor.activeEffect().setCommonParameter("BrushRelativeDiameter", 4)
        wait()
        self.click_at(self.panel.review.centre(1), drag=3)
        editor.setActiveEffectByName("")
        open_panel(self.MODULE)

    def reload_scene(self):
        path = str(self.folder / "scène.mrb")
        self.assertTrue(slicer.util.saveScene(path))
        slicer.mrmlScene.Clear()
        wait()
        self.assertIsNone(self.panel.review)
        slicer.util.loadScene(path)
        wait()
