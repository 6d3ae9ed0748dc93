"""`CertifiedSearchCV` against `GridSearchCV`, which is the exact answer."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import binom
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris, make_regression
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import fastpac as fp
from fastpac.sklearn import CertifiedSearchCV
from fastpac.sklearn.folds import FoldSearch, Terms

IRIS = load_iris(return_X_y=True, as_frame=True)
LINE = make_regression(100, 3, noise=5, random_state=0)
SVMS = make_pipeline(StandardScaler(), SVC()), {"svc__gamma": [1e-6, 0.1, 0.2, 1000]}
RIDGES = Ridge(), {"alpha": [1e5, 1e3, 0.1, 100]}
LOSS = make_scorer(mean_absolute_error, greater_is_better=False)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [RidgeClassifier(), Ridge()], ids=str)
def test_it_passes_the_estimator_checks(estimator):
    check_estimator(CertifiedSearchCV(estimator, {"alpha": [0.1, 1]}, cv=2, error_score="raise"))


SEARCHES = {
    "pipeline": (SVMS, IRIS, {"return_train_score": True}, {}),
    "groups": (SVMS, IRIS, {"cv": GroupKFold(5)}, {"groups": np.arange(150) % 15}),
    "metrics": (SVMS, IRIS, {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}, {}),
    "own metrics": (SVMS, IRIS, {"scoring": lambda e, *d: {"a": e.score(*d)}, "refit": "a"}, {}),
    "no refit": (SVMS, IRIS, {"refit": False, "scoring": "matthews_corrcoef"}, {}),
    "r2": (RIDGES, LINE, {}, {"sample_weight": np.arange(100) % 3}),
    "tiny loss": (RIDGES, (LINE[0], LINE[1] / 1e6), {"scoring": "neg_mean_squared_error"}, {}),
    "own loss": (RIDGES, LINE, {"scoring": LOSS}, {}),
    "workers": (RIDGES, LINE, {"n_jobs": 2, "cv": 10}, {}),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_it_has_the_attributes_of_a_grid_search_from_fewer_fits(name):
    grid, data, options, params = SEARCHES[name]
    with sklearn.utils.parallel.joblib.parallel_config("threading"):
        ours = CertifiedSearchCV(*grid, **options).fit(*data, **params)
        whole = GridSearchCV(*grid, **options).fit(*data, **params)
    assert {name for name in vars(whole) if name[0] != "_"} <= {*vars(ours)}
    assert list(ours.cv_results_) == list(whole.cv_results_)
    metric = ours.refit if isinstance(ours.refit, str) else "score"
    table, full = (pd.DataFrame(each.cv_results_) for each in (ours, whole))
    folds = table.filter(regex=rf"split\d+_test_{metric}")
    assert folds.fillna(full).equals(full[folds.columns])
    assert folds.count().sum() == ours.result_.samples < folds.size
    assert table[f"mean_test_{metric}"].tolist() == pytest.approx(folds.mean(axis=1).tolist())
    assert table[f"std_test_{metric}"].tolist() == pytest.approx(folds.std(axis=1, ddof=0).tolist())
    assert table[f"rank_test_{metric}"].argmin() == ours.best_index_
    assert table[f"mean_test_{metric}"].argmax() == ours.best_index_
    assert ours.best_score_ == full[f"mean_test_{metric}"][ours.best_index_]
    assert ours.best_score_ == pytest.approx(whole.best_score_, rel=0.011, abs=0)
    assert ours.result_.best == ours.best_params_
    assert "folds of a cross-validation" in ours.result_.to_html()
    if ours.refit and ours.best_params_ == whole.best_params_:
        assert (ours.predict(data[0]) == whole.predict(data[0])).all()


@pytest.mark.parametrize(
    "options", [{"refit": lambda results: 3}, {"scoring": ["r2", "neg_max_error"], "refit": False}]
)
def test_with_no_one_score_to_go_by_everything_is_fitted(options):
    ours, whole = (
        kind(*RIDGES, **options).fit(*LINE) for kind in (CertifiedSearchCV, GridSearchCV)
    )
    tables = (pd.DataFrame(each.cv_results_).filter(like="test") for each in (ours, whole))
    assert next(tables).equals(next(tables))
    assert getattr(ours, "best_index_", None) == getattr(whole, "best_index_", None)
    assert ours.result_ is None


def test_a_score_outside_the_bounds_gives_the_exact_answer():
    grid, data = (
        (KernelDensity(), {"bandwidth": [0.01, 0.5, 9]}),
        IRIS[0].sample(frac=1, random_state=0),
    )
    with pytest.warns(fp.InputWarning, match="bounds="):
        ours = CertifiedSearchCV(*grid).fit(data)
    assert ours.best_score_ == GridSearchCV(*grid).fit(data).best_score_
    assert ours.result_.exact_from == 15
    assert CertifiedSearchCV(*grid, bounds=(-1e4, 0)).fit(data).result_.samples < 15


class Table(ClassifierMixin, BaseEstimator):
    """It scores its row's entry for the fold, and fails to fit where that is NaN."""

    def __init__(self, row=()):
        self.row = row

    def fit(self, x, y):
        self.score_ = self.row[x[0, 0]]
        if np.isnan(self.score_):
            raise ValueError("no fit")
        return self

    def score(self, x, y):
        return self.score_


def searched(rows, kind=CertifiedSearchCV, **options):
    folds = np.arange(len(rows[0]))
    search = kind(
        Table(), {"row": list(rows)}, cv=[([k], [k]) for k in folds], refit=False, **options
    )
    return search.fit(np.c_[folds], folds)


@pytest.mark.parametrize("fold", [0, 5, 9])
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_setting_that_fails_on_any_fold_is_judged_as_in_a_grid_search(fold, error_score):
    rows = np.ones((4, 10)) * np.c_[[1, 0.8, 0.1, 0.85]]
    rows[0, fold] = np.nan
    with warnings.catch_warnings(record=True, action="always") as seen:
        ours = searched(rows, error_score=error_score)
    assert FitFailedWarning in [each.category for each in seen]
    assert ours.best_index_ == (0 if error_score == 0 else 3)
    with pytest.raises(ValueError, match="no fit"):
        searched(rows, error_score="raise")
    with pytest.raises(ValueError, match="All the 40 fits failed"):
        searched(rows * np.nan)


def test_weights_are_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
        ours, whole = (
            kind(ridge, RIDGES[1]).fit(*LINE, w=np.arange(100))
            for kind in (CertifiedSearchCV, GridSearchCV)
        )
    assert ours.best_score_ == whole.best_score_


@pytest.mark.parametrize("bounds", [(0, 1), (-np.inf, 1)])
def test_a_best_setting_that_hides_is_missed_no_more_often_than_delta(bounds):
    """It is the worst on most folds, and one of the winner's folds is far below any floor."""
    table = np.array([[0.6] * 10, [0.52] * 8 + [1, 1], [0.9] * 9 + [-900], [0.6] * 10])
    misses = 0
    for seed in range(40):
        search = FoldSearch(range(4), 10, lambda cells: [table[c] for c in cells], 1)
        search.fit(np.arange(10) == 0)
        result = search.run(Terms(0.01, 0.3, seed, bounds, is_guessed=False, is_relative=False))
        assert result.best != 2
        misses += result.best != 1
    assert misses <= binom.ppf(0.95, 40, 0.3)


def test_a_winner_that_the_floor_has_flattered_does_not_stand():
    rows = np.array([[1] * 9 + [-1.5], [0] + [0.95] * 9, *[[0] * 10] * 3])
    assert searched(rows, bounds=(0, 1.001)).best_index_ == 1


def test_settings_that_diverge_hide_no_gap():
    rows = np.array([[0.6] * 10, [-1] + [0.9] * 9, [1 + 2e-16] + [0] * 9, *[[-1e12] * 10] * 4])
    result = searched(rows, bounds=(-np.inf, 1), delta=0.001).result_
    assert result.arm == 1
    assert (result.highs >= rows.mean(axis=1) - 1e-9).all()


def test_own_metrics_with_nothing_to_refit_by_are_all_fitted():
    rows = np.array([[np.nan] * 4, [1] * 4, [0] * 4])
    with pytest.warns(FitFailedWarning):
        ours = searched(rows, scoring=lambda table, *data: {"a": table.score_}, error_score=0)
    assert ours.cv_results_["split3_test_a"].tolist() == [0, 1, 0]


def test_cv_results_are_a_table_of_scores_as_they_are():
    whole = GridSearchCV(*SVMS).fit(*IRIS)
    assert fp.Evaluation.from_scores(whole.cv_results_).best().value == pytest.approx(
        whole.best_score_
    )


@pytest.mark.parametrize("options", [{"epsilon": -1}, {"delta": 1}, {"bounds": (1, 0)}, {"cv": []}])
def test_bad_input_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        CertifiedSearchCV(*RIDGES, **options).fit(*LINE)


class Recorder:
    max_propagation_depth = None

    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context, *, X=None):  # noqa: N803
        self.events.append(("begin", context.task_name, context.source_task_name, np.shape(X)))

    def on_fit_task_end(self, estimator, context, *, X=None):  # noqa: N803
        self.events.append(("end", context.task_name, context.source_task_name, np.shape(X)))


@pytest.mark.skipif(not hasattr(GridSearchCV, "set_callbacks"), reason="scikit-learn is before 1.9")
@pytest.mark.filterwarnings("ignore:.*does not support callbacks")
@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("grid", [SVMS, (SVC(), {"gamma": [0.1, 1000, 2000]})], ids=["pipe", "svm"])
def test_callbacks_hear_what_a_grid_search_tells_them_of_the_fits_made(grid, refit):
    ours, whole = Recorder(), Recorder()
    search = CertifiedSearchCV(*grid, refit=refit).set_callbacks(ours).fit(*IRIS)
    GridSearchCV(*grid, refit=refit).set_callbacks(whole).fit(*IRIS)
    assert list(dict.fromkeys(ours.events)) == list(dict.fromkeys(whole.events))
    ends = [each for each in ours.events if each[0] == "end" and "candidate-split" in str(each)]
    assert len(ends) == search.result_.samples < 5 * len(search.cv_results_["params"])
