"""Every kind of work on a GPU gives the CPU's answer. Without a GPU, the stand-in of card.py takes its place."""

from contextlib import nullcontext

import card as stand_in
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, assays, every_estimator, gap_takers, holed, largest_step_backwards

import fsdam
from fsdam.engine.observation import preparing
from fsdam.support import resources

REAL = torch.cuda.is_available()


@pytest.fixture(autouse=True)
def card(monkeypatch):
    if not REAL:
        monkeypatch.setattr(resources, "has_gpu", lambda index=None: True)
        monkeypatch.setattr(resources, "gpu", lambda index: stand_in.DEVICE)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**34, 2**34))
    with nullcontext() if REAL else stand_in.plugged_in():
        yield resources.pick_device("cuda", 0, 0)


def study(n=90, p=6):
    """Three visits of each subject, on three plates, with gaps, a floor and an ordinal item."""
    table, latents = assays(n, p, m=2)
    table["M0"] = table["M0"].clip(lower=table["M0"].quantile(0.2))
    table = holed(table, 0.08)
    table["M1"] = pd.qcut(table["M1"], 4, labels=list("abcd"))
    rows = np.arange(n)
    design = pd.DataFrame({"id": rows // 3, "day": rows % 3, "arm": latents[rows // 3 * 3, 0] > 0})
    return table.assign(plate=np.array(list("ABC"))[rows // 3 % 3]), design


def same(a, b, tolerance=1e-6):
    np.testing.assert_allclose(*(pd.DataFrame(each).select_dtypes("number") for each in (a, b)), tolerance, tolerance)


def test_a_card_keeps_apart_from_the_host(card):
    ones = torch.ones(2).to(card)
    with pytest.raises(RuntimeError, match="same device"):
        ones + torch.ones(2)
    with pytest.raises((TypeError, RuntimeError)):
        ones.numpy()
    assert (ones + torch.ones(2, device=card)).cpu().numpy().tolist() == [2, 2]


@every_estimator
def test_a_fit_on_a_card_is_the_cpu_s_and_opens_on_a_cpu(make, data, tmp_path):
    on_card = make(device="cuda").fit(data)
    same(on_card.mse_, make(device="cpu").fit(data).mse_, 0.02)
    on_card.save(tmp_path / "model")
    same(fsdam.load(tmp_path / "model").set_params(device="cpu").transform(data), on_card.transform(data))


@gap_takers
def test_every_use_of_a_model_with_unknown_cells_and_plates(make):
    table = study()[0]
    new = table.assign(plate=table["plate"].replace("C", "D"))
    model = make(adjust="plate", device="cuda").fit(table)
    same(model.mse_, make(adjust="plate", device="cpu").fit(table).mse_, 0.02)

    def uses(device):
        scores = model.set_params(device=device).transform(table)
        return [
            scores,
            model.inverse_transform(scores),
            model.impute(table),
            *model.impute(table, n_draws=2, random_state=0),
            model.diagnose(table),
            model.calibrate(new).transform(new),
            [model.score(table)],
            *([] if make is QUICK["NonlinearPCA"] else [model.standard_errors(table)]),
        ]

    for pair in zip(uses("cuda"), uses("cpu"), strict=True):
        same(*pair, 1e-4)


def test_a_wide_table():
    table = holed(assays(30, 150)[0].clip(lower=5), 0.05)
    same(*(fsdam.FSDAM(2, device=device, random_state=0).fit(table).mse_ for device in ("cuda", "cpu")), 0.02)


@pytest.mark.parametrize(
    ("name", "room"), [("FSDAM", 2**34), ("FSDAM", 0), ("NonlinearPCA", 0), ("MonotoneFactors", 0)]
)
def test_a_long_table_on_the_card_or_streamed_from_the_host(name, room, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (room, 2**34))
    monkeypatch.setattr(preparing, "SEARCH_ROWS", 150)
    monkeypatch.setattr(preparing, "REPORTED_ROWS", 300)
    table = study(600)[0]
    on_card, on_cpu = (QUICK[name](adjust="plate", device=device).fit(table) for device in ("cuda", "cpu"))
    same(on_card.mse_, on_cpu.mse_, 0.02)
    if name == "FSDAM":
        assert largest_step_backwards(on_card) <= 1e-12
        same(np.corrcoef(np.asarray(on_card.transform(table)).T), np.eye(2))


@pytest.mark.parametrize("name", ["FSDAM", "MonotoneFactors"])
def test_resampling(name):
    table = study()[0]
    model = QUICK[name](adjust="plate").fit(table)

    def errors(device):
        model.set_params(device=device)
        return fsdam.bootstrap(model, table, 3, random_state=0).mse, fsdam.cross_validate(
            model, table, n_folds=2, n_repeats=1, random_state=0
        ).errors

    for pair in zip(errors("cuda"), errors("cpu"), strict=True):
        same(*pair, 0.02)


def test_regression():
    table, design = study()
    model = QUICK["MonotoneFactors"](1, adjust="plate").fit(table)
    found = [
        fsdam.regress(model.set_params(device=device), table.join(design), "arm * day", subject="id", random="day")
        for device in ("cuda", "cpu")
    ]
    same(*(each.coefficients[["estimate", "std_error"]] for each in found), 0.01)
    same(*(each.impute() for each in found), 0.01)


WORK = {
    "fit": lambda model, table: model.fit(table).mse_,
    "transform": lambda model, table: model.transform(table),
    "bootstrap": lambda model, table: fsdam.bootstrap(model, table, 2, random_state=0).mse,
    "regress": lambda model, table: fsdam.regress(model, table.assign(x=np.arange(len(table))), "x").coefficients,
}


@pytest.mark.parametrize(
    ("work", "error"),
    list(zip(WORK.values(), [torch.cuda.OutOfMemoryError, RuntimeError] * 2, strict=True)),
    ids=list(WORK),
)
def test_work_that_fails_on_a_card_is_redone_on_the_cpu_unless_the_card_was_asked_for(work, error, card, monkeypatch):
    table, move, pick = assays(60, 4, m=1)[0], torch.Tensor.to, resources.pick_device
    model = QUICK["MonotoneFactors"](1, device="cpu").fit(table)
    expected = work(model, table)

    def failing(tensor, *args, **options):
        if card in args:
            raise error("The card has fallen off the bus")
        return move(tensor, *args, **options)

    monkeypatch.setattr(torch.Tensor, "to", failing)
    monkeypatch.setattr(resources, "pick_device", lambda choice, *_: pick(choice, 10**9, 10**9))
    with pytest.warns(RuntimeWarning, match="The GPU failed .* done again on the CPU"):
        same(work(model.set_params(device="auto"), table), expected, 1e-12)
    with pytest.raises((RuntimeError, MemoryError), match=r"bus|ran out of memory"):
        work(model.set_params(device="cuda"), table)
