"""The choice of a device. test_card.py has the work that is done on one."""

from unittest import mock

import numpy as np
import pytest
import torch

import fsdam
from fsdam.support import resources


def test_a_gpu_that_does_not_exist_is_refused_with_the_remedy(data):
    with pytest.raises(fsdam.InputError, match=r'GPU 99.*device="cpu"'):
        fsdam.FSDAM(1, device="cuda:99").fit(data)


@pytest.fixture
def cards(monkeypatch):
    """Stand-ins for three GPUs, of which the second is current. PyTorch has kernels for those in the set."""
    working, ones = {0, 1, 2}, torch.ones

    def ones_on(*shape, device=None, **options):
        if device is not None and device.type == "cuda":
            if device.index not in working:
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
            device = "cpu"
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch, "ones", ones_on)
    for name, value in {"is_available": True, "device_count": 3, "current_device": 1}.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    return working


@pytest.mark.usefixtures("cards")
def test_auto_takes_a_gpu_only_for_large_work_and_every_gpu_has_its_index():
    chosen = [str(resources.pick_device("auto", *work)) for work in ((150, 60), (10**4, 0.1), (10**7, 20))]
    assert chosen == ["cpu", "cpu", "cuda:1"]
    assert [str(resources.pick_device(choice, 1, 0)) for choice in ("cuda", "cuda:2")] == ["cuda:1", "cuda:2"]


def test_a_card_without_kernels_is_passed_over_or_refused(cards):
    cards.remove(1)
    assert resources.pick_device("auto", 10**7, 20).type == "cpu"
    assert [resources.device_at_hand(f"cuda:{index}") for index in (0, 1, 3)] == ["cuda:0", "cpu", "cpu"]
    with pytest.raises(fsdam.InputError, match=r'no kernels.*device="cpu"'):
        resources.pick_device("cuda:1", 1, 0)


def test_a_fit_that_fills_the_gpu_says_what_to_do(data, monkeypatch):
    monkeypatch.setattr(torch, "bmm", mock.Mock(side_effect=torch.cuda.OutOfMemoryError))
    with pytest.raises(MemoryError, match='device="cpu"'):
        fsdam.FSDAM(1).fit(data)


def test_a_fitted_or_loaded_model_can_be_told_where_to_resample(data, model, tmp_path):
    model.save(tmp_path / "model")
    loaded = fsdam.load(tmp_path / "model").set_params(device="cuda:99")
    with pytest.raises(fsdam.InputError, match="GPU 99"):
        fsdam.cross_validate(loaded, data)
    replicates = (fsdam.bootstrap(each, data, 2, random_state=0) for each in (model, loaded.set_params(device="cpu")))
    np.testing.assert_array_equal(*(each.mse for each in replicates))
