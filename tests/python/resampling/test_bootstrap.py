"""The bootstrap and random restarts."""

import signal
import threading

import numpy as np
import pytest
from helpers import QUICK, every_estimator, holed, panel, spearman
from scipy.stats import norm

import fsdam
from fsdam.resampling import batches, intervals


def test_a_replicate_is_a_plain_refit_with_the_plan_and_the_rows_weights_and_gaps(data):
    rows, weights = holed(data, 0.1), np.r_[0, np.linspace(1, 3, 119)]
    # Replicates keep the main fit's number of units; a refit to fewer rows would take fewer than the default.
    model = QUICK["FSDAM"](3, hidden_units=16).fit(rows, sample_weight=weights)
    result = fsdam.bootstrap(model, rows, 4, clusters=np.arange(120) ** 0.5 // 1, sample_weight=weights, random_state=0)
    assert not result.counts[:, 0].any()
    for counts, mse in zip(result.counts, result.mse, strict=True):
        drawn = np.arange(120).repeat(counts)
        refitted = QUICK["FSDAM"](3, hidden_units=16, transformation=model.plan_)
        refitted.fit(rows.iloc[drawn], sample_weight=weights[drawn])
        np.testing.assert_allclose(refitted.mse_, mse)


def test_replicates_depend_on_the_seed_and_their_number_alone(data, model, monkeypatch):
    expected = fsdam.bootstrap(model, data, 12, random_state=5, n_jobs=1)
    starts = fsdam.stability(model, data, 6, random_state=5)
    monkeypatch.setitem(batches.BATCH_BYTES, "cpu", 2**21)
    found = fsdam.bootstrap(model, data, 7, random_state=5, n_jobs=2)
    np.testing.assert_array_equal(found.counts, expected.counts[:7])
    np.testing.assert_allclose(found.scores, expected.scores[:7], atol=1e-8)
    np.testing.assert_allclose(fsdam.stability(model, data, 4, random_state=5).mse, starts.mse[:4])


def test_strata_keep_their_sizes_and_clusters_stay_whole(data, model):
    strata, clusters = np.array(["case"] * 20 + ["control"] * 100), np.arange(120) // 4
    counts = fsdam.bootstrap(model, data, 10, strata=strata, clusters=clusters, random_state=0).counts
    assert (counts[:, :20].sum(1) == 20).all()
    assert (counts[:, ::4].repeat(4, 1) == counts).all()
    assert counts.max() > 1


@pytest.mark.parametrize("size", [2, 3])
def test_small_strata_keep_the_variance_of_a_total(size, data, model):
    strata, values = np.arange(120) // size, data.Y1.to_numpy()
    counts = fsdam.bootstrap(model, data, 300, strata=strata[:, None], random_state=0).counts
    assert (counts @ values).var() == pytest.approx(size * values.reshape(-1, size).var(1, ddof=1).sum(), rel=0.2)


def test_strata_of_one_are_pooled(data, model):
    with pytest.warns(fsdam.DataWarning, match="100 of the `strata` had a single unit"):
        counts = fsdam.bootstrap(model, data, 5, strata=np.arange(120).clip(19), random_state=0).counts
    assert (counts[:, 20:].sum(1) == 100).all()
    assert counts[:, 20:].max() > 1


def test_components_that_swap_are_matched_and_counted():
    values = panel(200, 12)[0] * ([1, -1] * 6)
    model = QUICK["FSDAM"](3).fit(values)
    result = fsdam.bootstrap(model, values, 40, random_state=0)
    assert result.components.swapped.max() > 0.2
    assert min(np.diag(spearman(scores, model.transform(values))).min() for scores in result.scores) > 0.9
    assert model.summary(result).variables.support.min() == 1
    curves = fsdam.figures.curves(model, component=2, bootstrap=result)
    assert np.mean((curves.lower <= curves.curves) & (curves.curves <= curves.upper)) > 0.95


def test_intervals_narrow_with_the_root_of_the_rows():
    def width(n):
        values = panel(n, 6, m=2)[0]
        pairs = fsdam.bootstrap(QUICK["FSDAM"](), values, 60, random_state=0).correlations
        assert pairs.estimate.between(pairs.lower, pairs.upper).all()
        return (pairs.upper - pairs.lower).median()

    assert 2 < width(100) / width(900) < 4.5


@pytest.mark.parametrize("level", [0.6, 0.95])
def test_intervals_are_as_wide_as_the_estimates_vary_between_studies(level):
    def figures(model):
        return np.r_[model.explained_variance_ratio_, model.correlations_[:, 0], model._fitted.curves()[1][0, 20]]

    rng = np.random.default_rng(0)
    studies = rng.normal(size=(60, 150, 1)) + rng.normal(size=(60, 150, 4))
    fits = [fsdam.FSDAM(1, transformation="none").fit(study) for study in studies]
    true, widths = 2 * norm.ppf((1 + level) / 2) * np.std([figures(fit) for fit in fits], 0), []
    for fit, study in zip(fits[:4], studies, strict=False):
        result = fsdam.bootstrap(fit, study, 60, level=level, random_state=0)
        shares, pairs, bands = result.components, result.correlations, result.bands[:, 0, 20]
        widths.append(
            [*shares.explained_upper - shares.explained_lower, *pairs.upper - pairs.lower, *bands[1] - bands[0]]
        )
    for ratios in np.split(np.mean(widths, 0) / true, [1, 5]):
        assert 0.75 < ratios.mean() < 1.3


def test_bands_are_those_of_the_logs_and_hold_no_impossible_value():
    logs = 3 * panel(60, 5, m=1)[0] + np.random.default_rng(0).normal(size=(60, 5))
    item = np.digitize(logs[:, 0], [-1, 1])[:, None]
    on_logs, on_raw = (
        fsdam.bootstrap(
            fsdam.FSDAM(1, transformation=dict(enumerate([kind] * 5 + ["ordinal"]))), np.c_[x, item], 30, random_state=0
        ).bands
        for kind, x in (("none", logs), ("log", np.exp(logs)))
    )
    assert np.median(np.abs(np.log(on_raw[..., :5]) - on_logs[..., :5])) < 0.05
    assert 0 <= on_raw[..., 5].min() < 0.1 < 1.9 < on_raw[..., 5].max() <= 2


def test_the_normal_interval_takes_the_bias_off():
    limits = intervals.normal(np.array([10.0]), np.array([[9.0], [11.0], [13.0]]), 0.9)
    np.testing.assert_allclose(limits[:, 0], norm.interval(0.9, 9, 2))
    assert intervals.normal(np.array([10.0]), np.array([[19.0], [21.0]]), 0.9)[1, 0] == 10


def test_a_solid_component_is_told_from_an_arbitrary_one_though_both_swap():
    values = np.c_[panel(200, 8, m=2)[0], np.random.default_rng(1).normal(size=(200, 8))]
    result = fsdam.bootstrap(QUICK["FSDAM"](3), values, 20, random_state=0)
    assert result.components.reproduced[:2].tolist() == [1, 1]
    assert result.components.reproduced.iloc[2] < 0.5
    assert "C3: reproduced in under 80%" in str(result)
    main = QUICK["FSDAM"](3).fit(values).transform(values)
    np.testing.assert_allclose(result.agreement[0], np.diag(spearman(result.scores[0], main)), atol=1e-6)


@pytest.mark.parametrize("transformation", ["auto", "none"])
@pytest.mark.parametrize("design", ["plain", "gaps", "weights", "clusters"])
def test_a_marker_that_is_constant_in_a_replicate_leaves_its_scores_ordinary(design, transformation):
    values = np.c_[panel(300, 6, m=2)[0], np.r_[0.7, [0.1] * 299]]
    values[1:] = holed(values[1:], 0.15 * (design == "gaps"))
    weights = np.linspace(1, 3, 300) if design == "weights" else None
    clusters = np.arange(300) ** 0.8 // 1 if design == "clusters" else None
    model = QUICK["FSDAM"](3, transformation=transformation)
    result = fsdam.bootstrap(model, values, 8, sample_weight=weights, clusters=clusters, random_state=0)
    assert len(lacking := result.scores[result.counts[:, 0] == 0])
    assert np.abs(lacking).max() < 10


@pytest.mark.parametrize("method", [fsdam.FSDAM, fsdam.MonotoneFactors])
@pytest.mark.filterwarnings("ignore::fsdam.DataWarning", "ignore::fsdam.UnfinishedWarning")
def test_a_tiny_table_of_mixed_markers_keeps_its_run(method):
    rng = np.random.default_rng(0)
    rows = holed(np.c_[np.exp(rng.normal(size=(8, 2))), rng.integers(0, 2, 8), rng.integers(0, 3, 8)], 0.1)
    result = fsdam.bootstrap(method(1, transformation={2: "ordinal", 3: "ordinal"}), rows, 40, random_state=0)
    assert len(result.mse) > 35
    assert np.isfinite(result.components).all(axis=None)


def test_the_printout_of_a_wide_table_is_a_page():
    values = panel(60, 120)[0]
    lines = str(fsdam.bootstrap(QUICK["FSDAM"](12), values, 2, random_state=0)).splitlines()
    assert len(lines) < 45
    assert max(map(len, lines)) <= 80


@every_estimator
def test_every_estimator_can_be_resampled(make, data):
    model = make().fit(data)
    assert len(np.unique(fsdam.bootstrap(model, data, 3).mse, axis=0)) == 3
    assert len(np.unique(fsdam.stability(model, data, 3).mse, axis=0)) == 3


def test_stability_tells_a_real_component_from_an_arbitrary_one():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 1)) + rng.normal(size=(300, 20))
    agreement = fsdam.stability(QUICK["FSDAM"](3), values, random_state=0).components["median"]
    assert agreement.iloc[0] > 0.98 > 0.8 > agreement.iloc[2]


@pytest.mark.parametrize("resample", [fsdam.bootstrap, fsdam.stability, fsdam.cross_validate])
def test_a_weighted_model_needs_its_weights(resample, data):
    with pytest.raises(fsdam.InputError, match="fitted with weights"):
        resample(QUICK["FSDAM"]().fit(data, sample_weight=np.arange(120)), data)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_boot": 10**9}, "from 2 to 100,000"),
        ({"level": 95}, "between 0 and 1"),
        ({"strata": [1, 2]}, "one value for each of the 120 rows"),
        ({"strata": [None, *["a"] * 119]}, "missing in row 0"),
        ({"strata": np.arange(120) % 2, "clusters": np.arange(120) // 2}, "within one of the `strata`"),
        ({"strata": np.arange(120)}, "all replicates would be the same"),
        ({"sample_weight": np.linspace(1, 2, 120)}, "that the model was fitted to"),
    ],
)
def test_a_bad_design_is_refused(arguments, message, data, model):
    with pytest.raises(fsdam.InputError, match=message):
        fsdam.bootstrap(model, data, **arguments)


def test_an_interrupt_stops_the_workers_too(data, monkeypatch):
    stopped, run_batch = threading.Event(), batches._Batch.__call__

    def watched(*arguments):
        try:
            return run_batch(*arguments)
        finally:
            stopped.set()

    model = QUICK["PublishedFSDAM"]().fit(data)
    model._fitted.options.epochs = 10**7
    monkeypatch.setattr(batches._Batch, "__call__", watched)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fsdam.bootstrap(model, data, 4, n_jobs=2)
    assert stopped.wait(30)


def test_another_fit_s_bootstrap_is_refused(data, model):
    with pytest.raises(fsdam.InputError, match="another fit"):
        model.summary(fsdam.bootstrap(QUICK["FSDAM"](3), data[:100], 3))
