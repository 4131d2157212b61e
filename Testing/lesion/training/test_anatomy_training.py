import shutil

from lesion_uda.anatomy.regions import SHIPPED_ANATOMY
from lesion_uda.training.anatomy import main
from mr_lesion_common.network.model_file import load_network


def test_the_anatomy_network_trains_on_synthetic_heads(data, tmp_path):
    (tmp_path / "heads").mkdir()
    shutil.copy(data / "ms/head-labels/head-01.nii.gz", tmp_path / "heads")
    assert main(["train", str(tmp_path / "heads"), "--steps", "2", "-o", str(tmp_path / "model")]) == 0
    assert (
        load_network(tmp_path / "model").network.architecture
        == load_network(SHIPPED_ANATOMY).network.architecture
    )
