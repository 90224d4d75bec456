"""One code path for CPU and GPU.

Stand-ins test the choice of a GPU; the tests that need one are skipped without it.
"""

from unittest import mock

import numpy as np
import pytest
import torch
from fsdam.engine.observation.learning import filling
from helpers import QUICK, error, every_estimator, holed, largest_step_backwards, panel

import fsdam
from fsdam.support import resources

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@every_estimator
def test_no_tensor_is_made_on_the_default_device(make, data):
    """Such a tensor would stay on the CPU in a fit on a GPU. On the meta device it cannot be used at all."""
    rows = data if make is QUICK["PublishedFSDAM"] else holed(data)
    with torch.device("meta"):
        model = make().fit(rows)
        scores = model.transform(model.impute(rows))
        replicates = fsdam.bootstrap(model, rows, 2, n_jobs=1)
    np.testing.assert_array_equal(scores, make().fit(rows).transform(model.impute(rows)))
    assert np.isfinite(replicates.mse).all()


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


@needs_gpu
@every_estimator
def test_a_gpu_fit_agrees_with_the_cpu_and_loads_on_it(make, data, tmp_path):
    on_gpu = make(device="cuda").fit(data)
    np.testing.assert_allclose(on_gpu.mse_, make(device="cpu").fit(data).mse_, rtol=0.05)
    on_gpu.save(tmp_path / "model")
    loaded = fsdam.load(tmp_path / "model").set_params(device="cpu")
    np.testing.assert_allclose(loaded.transform(data), on_gpu.transform(data), atol=1e-9)


@needs_gpu
@pytest.mark.parametrize("streamed", [False, True])
def test_guarantees_hold_on_a_gpu_also_when_the_data_is_streamed(streamed, monkeypatch):
    if streamed:
        monkeypatch.setattr(filling, "home", lambda *_: torch.device("cpu"))
    values = holed(panel(600_000, 9)[0], 0.05)
    model = fsdam.FSDAM(3, device="cuda", random_state=0).fit(values)
    assert largest_step_backwards(model) <= 1e-12
    assert model.mse_[-1] == pytest.approx(error(model, panel(600_000, 9)[0]), rel=0.2)
    np.testing.assert_allclose(np.corrcoef(model.transform(values).T), np.eye(3), atol=1e-8)


@needs_gpu
def test_resampling_on_a_gpu_agrees_with_the_cpu(data):
    models = [QUICK["FSDAM"](3, device=device).fit(data) for device in ("cuda", "cpu")]
    np.testing.assert_allclose(*(fsdam.bootstrap(m, data, 20, random_state=0).mse for m in models), rtol=0.05)
    assert len({fsdam.cross_validate(m, data, random_state=0).n_components for m in models}) == 1
