"""Intervals for a user's function of each replicate."""

import threading

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, data_file, every_estimator, holed, hvtn505, markers
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import fsdam


def test_it_gets_each_replicate_s_rows_weights_and_normal_scores_in_the_caller_s_thread(data):
    table, given, calls = holed(data, 0.05).set_axis([f"p{i}" for i in range(120)]), np.r_[0, 1:120] + 0.0, []
    model = QUICK["FSDAM"](2).fit(table, sample_weight=given)

    def record(rows, weights, scores):
        calls.append((rows, weights, scores, threading.get_ident()))
        return weights.sum()

    design = {"clusters": np.arange(120) ** 0.7 // 1, "sample_weight": given, "n_jobs": 2, "random_state": 0}
    result = fsdam.bootstrap(model, table, 3, statistic=record, **design)
    assert {call[3] for call in calls} == {threading.get_ident()}
    np.testing.assert_allclose(calls[0][2], model.normal_scores(table)[1:])
    np.testing.assert_array_equal(result.statistic_replicates["0"], result.counts @ given)
    for (rows, weights, scores, _), counts in zip(calls[1:], result.counts, strict=True):
        np.testing.assert_array_equal(np.bincount(rows, minlength=120), counts)
        np.testing.assert_array_equal(weights, given[rows])
        assert scores.index.equals(table.index[rows])
        refitted = QUICK["FSDAM"](2, transformation=model.plan_).fit(table.iloc[rows], sample_weight=weights)
        np.testing.assert_allclose(scores, refitted.normal_scores(table.iloc[rows]), atol=1e-5)


def test_the_interval_of_a_mean_is_the_textbook_one(data):
    outcome, model = np.random.default_rng(0).normal(size=120), QUICK["FSDAM"](1)
    result = fsdam.bootstrap(
        model, data, 400, statistic=lambda rows, *_: outcome[rows].mean(), level=0.8, random_state=0
    )
    error = outcome.std(ddof=1) / np.sqrt(120)
    expected = [outcome.mean(), *norm.interval(0.8, outcome.mean(), error), 0]
    np.testing.assert_allclose(result.statistic.iloc[0], expected, atol=0.3 * error)


@every_estimator
def test_every_estimator_s_scores_keep_the_main_fit_s_signs(make, data):
    main = make(1).fit(data).normal_scores(data)[:, 0]
    result = fsdam.bootstrap(
        make(1),
        data,
        4,
        statistic=lambda rows, _, scores: scores.corrwith(pd.Series(main[rows], scores.index)),
        random_state=0,
    )
    assert result.statistic_replicates.C1.min() > 0.5


def test_failures_are_counted_by_term_and_left_out(data, model):
    def frail(rows, weights, scores):
        if 0 not in rows:
            raise ValueError("no cases")
        return ({"rare": 5.0} if 1 in rows else {}) | {"usual": 1.0, "ratio": 2.0 if 2 in rows else np.inf}

    with pytest.warns(fsdam.DataWarning, match=r"failed in \d+ of 20 replicates.*no cases"):
        result = fsdam.bootstrap(model, data, 20, statistic=frail, random_state=0)
    absent = result.counts[:, :3] == 0
    assert result.statistic.failed.tolist() == [absent[:, which].any(1).sum() for which in ([0, 1], [0], [0, 2])]
    assert result.statistic.upper.to_dict() == {"rare": 5, "usual": 1, "ratio": 2}
    assert "failed in up to" in str(result)


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        ("mean", "must be a function"),
        (lambda *_: None, "one or more numbers, not a NoneType"),
        (lambda *_: LogisticRegression(), "not a LogisticRegression"),
        (lambda *_: pd.Series([1, 2], ["a", "a"]), 'the same name: "a"'),
    ],
)
def test_a_mistaken_statistic_is_refused_before_any_replicate_is_fitted(statistic, message, data, model):
    with pytest.raises(fsdam.InputError, match=message):
        fsdam.bootstrap(model, data, 10_000, statistic=statistic)


def test_hvtn505_s_cd8_component_protects_less_surely_than_if_it_were_known():
    assays, trial = hvtn505(), pd.read_csv(data_file("hvtn505_outcome.csv"))
    model = fsdam.FSDAM(4).fit(assays, sample_weight=trial.wei)
    cd8, known = np.abs(model.correlations_[0]).argmax(), model.normal_scores(assays)

    def odds_ratios(rows, weights, scores):
        fits = (LogisticRegression(alpha=0).fit(each, trial.case[rows], weights) for each in (scores, known[rows]))
        return {name: np.exp(fit.coef_[0, cd8]) for name, fit in zip(("refitted", "known"), fits, strict=True)}

    design = {"strata": trial.stratuminds_vaccs, "sample_weight": trial.wei, "random_state": 0}
    upper = fsdam.bootstrap(model, assays, 100, statistic=odds_ratios, **design).statistic.upper
    assert upper.known < upper.refitted < 0.8


def test_a_participant_who_is_drawn_twice_has_two_cluster_numbers(data, model):
    people, calls = np.arange(120) // 3, []

    def record(rows, weights, scores, clusters):
        calls.append(pd.Series(people[rows]).groupby(clusters).agg(["size", "nunique", "first"]))
        return 0

    fsdam.bootstrap(model, data, 3, statistic=record, clusters=[f"P{each}" for each in people], random_state=0)
    for number, clusters in enumerate(calls):
        assert clusters[["size", "nunique"]].to_numpy().tolist() == [[3, 1]] * 40
        assert clusters["first"].duplicated().any() == (number > 0)


@every_estimator
def test_a_replicate_s_own_model_scores_a_later_visit(make, data):
    later, calls = markers(30, seed=1), []

    def record(rows, weights, scores, model):
        np.testing.assert_allclose(model.normal_scores(data.iloc[rows]), scores, atol=1e-3)
        calls.append((model.transform(data), model.transform(later), model.standard_errors(later)))
        return 0

    main = make().fit(data)
    result = fsdam.bootstrap(main, data, 3, statistic=record, random_state=0)
    own, followed, errors = map(np.array, zip(*calls, strict=True))
    np.testing.assert_allclose(own, [main.transform(data), *result.scores], atol=1e-6)
    assert len(np.unique(followed, axis=0)) == 4
    assert errors.shape == followed.shape


@pytest.mark.parametrize(("count", "level"), [(9, 0.8), (39, 0.95)])
def test_a_level_that_the_replicates_cannot_give_is_owned_up_to(count, level, data):
    result = fsdam.bootstrap(QUICK["FSDAM"](1), data, count, statistic=lambda rows, *_: rows.mean(), random_state=0)
    assert result.statistic_level == pytest.approx(level)
    assert ("only 80% ones" in str(result)) == (level < 0.95) == ("at least 39" in " ".join(str(result).split()))


@pytest.mark.filterwarnings("ignore::fsdam.DataWarning")
def test_an_arm_that_is_nested_in_plates_needs_whole_plates_drawn():
    rng, plate = np.random.default_rng(0), np.arange(240) // 12
    shifts = rng.normal(size=20)
    values = (rng.normal(size=240) + shifts[plate])[:, None] + rng.normal(0, 0.3, (240, 5))
    arm, table = plate % 2 == 1, pd.DataFrame(values).add_prefix("M").assign(plate=[f"P{k}" for k in plate])
    table["arm"] = np.where(arm, "vaccine", "placebo")
    model = fsdam.FSDAM(1, adjust="plate", preserve="arm").fit(table)

    def difference(rows, weights, scores):
        return scores.C1[arm[rows]].mean() - scores.C1[~arm[rows]].mean()

    with pytest.raises(fsdam.InputError, match=r'"arm" is constant within each "plate".*`regress`'):
        fsdam.bootstrap(model, table, statistic=difference)
    result = fsdam.bootstrap(model, table, 100, statistic=difference, clusters=table.plate, strata=arm, random_state=0)
    means = values.mean(1).reshape(10, 2, 12).mean(2)  # a score has about unit variance within plates
    assert result.statistic_replicates.std().item() == pytest.approx(np.sqrt(means.var(0, ddof=1).sum() / 10), rel=0.3)
