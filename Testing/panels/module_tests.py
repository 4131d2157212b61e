import re
import sys
import unittest

import slicer

import __main__

LOADED = {
    name
    for name in __main__.AT_START
    if name.startswith(("mr_lesion", "lesion_uda", "prostate_loc", "torch"))
}


class Modules(unittest.TestCase):
    def test_loading_the_extension_imports_nothing_heavy(self):
        self.assertLessEqual(
            {name.rpartition(".")[2] for name in LOADED},
            {"mr_lesion_common", "slicer_module", "entry", "layouts"},
        )

    def test_the_self_tests_pass_without_torch_in_this_process(self):
        for name in ("ProstateCancerLocalization", "LesionTestTimeUDA"):
            slicer.selfTests[name]()
        self.assertNotIn("torch", sys.modules)

    def test_the_phantoms_load_as_sample_data(self):
        import SampleData

        slicer.mrmlScene.Clear()
        for name in ("Prostate phantom", "FLAIR phantom"):
            source = SampleData.SampleDataLogic().sourceForSampleName(name)
            source.customDownloader(source)
        self.assertEqual(len(slicer.util.getNodes("Phantom *")), 5)

    def test_the_console_examples_run(self):
        from support import ROOT

        slicer.mrmlScene.Clear()
        names = {"slicer": slicer}
        for example in re.findall(
            r"```python\n(.*?)```", (ROOT / "docs/console.md").read_text("utf-8"), re.DOTALL
        ):
            exec(example, names)
        self.assertEqual([row["Review"] for row in names["review"].listed[:2]], ["accepted", "rejected"])
        self.assertEqual(len(names["result"].table), 1)
