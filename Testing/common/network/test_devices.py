import torch

from mr_lesion_common.network import devices


def test_a_failing_gpu_falls_back_to_the_cpu(monkeypatch):
    def job(device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory.\nDetails")
        return device.type

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    said = []
    assert devices.run_on("auto", job, said.append) == "cpu"
    assert said == ["The GPU failed (CUDA out of memory.), so the CPU was used."]
