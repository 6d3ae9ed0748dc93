"""`CertifiedSearchCV`: scikit-learn's side of the search."""

import math
import numbers
import time
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from fastpac.core import checks
from fastpac.evaluation.questions.best import Selection
from fastpac.sklearn.folds import FoldSearch, Terms
from fastpac.sklearn.tasks import Tasks

try:
    from joblib import effective_n_jobs
    from sklearn.base import _fit_context, clone, is_classifier, is_regressor
    from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
    from sklearn.model_selection._validation import (
        _fit_and_score,
        _insert_error_scores,
        _warn_or_raise_about_fit_failures,
    )
    from sklearn.utils import check_random_state, get_tags, indexable
    from sklearn.utils._param_validation import Interval
    from sklearn.utils.parallel import Parallel, delayed
    from sklearn.utils.validation import _check_method_params
except ModuleNotFoundError as error:
    raise ImportError("this needs scikit-learn: install fastpac with its sklearn extra") from error

_EPSILON = 0.01
_AT_MOST_ONE = ("r2_", "d2_", "explained_variance", "matthews", "cohen_kappa", "adjusted_")
"""How the names of the metrics start that may be negative."""

Outcome = dict[str, Any]
"""Of one fit, as scikit-learn records it."""


class CertifiedSearchCV(GridSearchCV):  # type: ignore[misc]
    """`GridSearchCV` from fewer fits: it stops fitting a setting once that cannot be much better.

    With probability at least 1 - `delta`, the mean score of `best_params_` on these folds is within
    `epsilon` of the best setting's, which `GridSearchCV` would have found. The proof is that of
    `select_best` with folds as items, and says nothing of new data. The other arguments and the
    attributes are those of `GridSearchCV`. In `cv_results_`, a skipped fit has NaN scores.

    Parameters
    ----------
    epsilon
        In the score's units. For a negated loss, 0.01 means the smaller of that and 1% of the least
        loss on the first fold.
    bounds
        The range of a scorer of your own. Those of scikit-learn need none. If a score shows the
        bounds to be wrong, everything is fitted.
    random_state
        Which folds are drawn. The estimator and `cv` have their own.

    Attributes
    ----------
    result_
        A `Selection`, which says what is proved. Its `samples` are the fits. It is None if `refit`
        is a function, or names none of several metrics. Then everything is fitted.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> grid = {"n_neighbors": [1, 300, 1000]}
    >>> search = CertifiedSearchCV(KNeighborsClassifier(), grid).fit(*load_digits(return_X_y=True))
    >>> search.best_params_, search.result_.certified, search.result_.samples < 15
    ({'n_neighbors': 1}, True, True)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GridSearchCV._parameter_constraints,
        "epsilon": [Interval(numbers.Real, 0, None, closed="left")],
        "delta": [Interval(numbers.Real, 0, 1, closed="neither")],
        "bounds": ["array-like"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        epsilon: float = _EPSILON,
        delta: float = 0.05,
        bounds: tuple[float, float] = (0, 1),
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.epsilon, self.delta, self.bounds = epsilon, delta, bounds
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    # The base class's `fit` can only give a setting all the folds or none.
    @_fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:  # noqa: N803
        """Search, and then refit the best on all the data. `params` are as for `GridSearchCV`."""
        data = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(data[0], params=params))
        with (tasks := Tasks(self, data, params.get("sample_weight"))).whole():
            self._search(data, routed, tasks)
            if self.refit or not self.multimetric_:
                self._choose()
            if self.refit:
                self._refit(data, routed, tasks)
        return self

    def _search(self, data: Any, routed: Any, tasks: Tasks) -> None:
        scorers = self._get_scorers()[0]
        self.scorer_ = getattr(scorers, "_scorers", scorers)
        splitter = check_cv(self.cv, data[1], classifier=is_classifier(self.estimator))
        folds = list(splitter.split(*data, **routed.splitter.split))
        settings, outcomes = list(ParameterGrid(self.param_grid)), dict[tuple[int, int], Outcome]()
        if not (folds and settings):
            raise ValueError("there is nothing to fit: cv has no folds, or param_grid no settings")
        self.n_splits_, n_jobs = len(folds), effective_n_jobs(self.n_jobs)
        if self.verbose > 0:
            print(f"Fitting up to {len(folds)} folds for each of {len(settings)} candidates")

        def fit_cells(cells: list[tuple[int, int]]) -> list[float]:
            reports = [tasks.one_fit() for _ in cells]  # made before any of them is pickled
            done = parallel(
                delayed(_fit_and_score)(
                    clone(self.estimator),
                    *data,
                    train=folds[fold][0],
                    test=folds[fold][1],
                    parameters=settings[arm],
                    split_progress=(fold, len(folds)),
                    candidate_progress=(arm, len(settings)),
                    scorer=scorers,
                    fit_params=routed.estimator.fit,
                    score_params=routed.scorer.score,
                    return_train_score=self.return_train_score,
                    return_times=True,
                    error_score=self.error_score,
                    verbose=self.verbose,
                    **report,
                )
                for (arm, fold), report in zip(cells, reports, strict=True)
            )
            outcomes.update(zip(cells, done, strict=True))
            return [self._deciding(outcome["test_scores"]) for outcome in done]

        names = [
            {k: v.item() if isinstance(v, np.generic) else v for k, v in each.items()}
            for each in settings
        ]
        search = FoldSearch(names, len(folds), fit_cells, 1 if n_jobs == 1 else 3 * n_jobs)
        parallel = Parallel(n_jobs=self.n_jobs, pre_dispatch=self.pre_dispatch)
        with parallel, tasks.searching(search.scores.size):
            search.fit(np.arange(len(folds)) == 0)
            _insert_error_scores(first := list(outcomes.values()), self.error_score)
            self.multimetric_ = isinstance(first[0]["test_scores"], dict)
            has_no_goal = callable(self.refit) or (self.multimetric_ and not self.refit)
            search.fit(has_no_goal)
            self.result_: Any = None if has_no_goal else self._noted(search.run(self._terms()))
        self.cv_results_ = self._tabulated(settings, outcomes, search)

    def _refit(self, data: Any, routed: Any, tasks: Tasks) -> None:
        best = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        with tasks.refitting(best):
            started = time.time()
            best.fit(*data[: 1 + (data[1] is not None)], **routed.estimator.fit)
            self.best_estimator_, self.refit_time_ = best, time.time() - started
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_

    def _deciding(self, scores: Any) -> float:
        if not isinstance(scores, dict):
            return scores
        self._check_refit_for_multimetric(scores)
        return scores[self.refit] if isinstance(self.refit, str) else math.nan

    def _noted(self, result: Selection) -> Selection:
        metric = self.refit if self.multimetric_ else self.scoring
        about = "the items are the folds of a cross-validation"
        about += f", and the score is {metric}" * isinstance(metric, str)
        return replace(result, notices=(about,))

    def _terms(self) -> Terms:
        scorer = self.scorer_.get(self.refit) if isinstance(self.scorer_, dict) else self.scorer_
        metric = getattr(scorer, "_score_func", None)
        is_ours = getattr(metric, "__module__", "").startswith("sklearn.")
        is_r2 = self.scoring is None and is_regressor(self.estimator)
        is_open = len(self.bounds) == 2 and self.bounds[0] == -math.inf
        bounds = (
            (-math.inf, checks.number("bounds", self.bounds[1]))
            if is_open
            else checks.interval("bounds", self.bounds)
        )
        is_loss = getattr(scorer, "_sign", 1) < 0
        is_default = bounds == (0, 1)
        if is_default and is_loss:
            bounds = -math.inf, 0.0
        elif is_default and (is_r2 or (is_ours and metric.__name__.startswith(_AT_MOST_ONE))):  # type: ignore[union-attr]
            bounds = -math.inf, 1.0
        seed = int(check_random_state(self.random_state).randint(2**31))
        is_relative = is_loss and self.epsilon == _EPSILON
        return Terms(self.epsilon, self.delta, seed, bounds, bounds == (0, 1), is_relative)

    def _tabulated(
        self, settings: list[Any], outcomes: dict[tuple[int, int], Outcome], search: FoldSearch
    ) -> dict[str, Any]:
        """A skipped fit enters as its setting's mean, so scikit-learn's own means hold."""
        done, is_fitted = list(outcomes.values()), search.is_fitted
        _warn_or_raise_about_fit_failures(done, self.error_score)
        _insert_error_scores(done, self.error_score)
        cells = []
        for arm, row in enumerate(is_fitted):
            mean = _mean_of([outcomes[arm, fold] for fold in np.flatnonzero(row).tolist()])
            cells += [outcomes.get((arm, fold), mean) for fold in range(len(row))]
        results = self._format_results(settings, self.n_splits_, cells)
        for name, column in results.items():
            if name.startswith("split"):
                column[~is_fitted[:, int(name[5:].partition("_")[0])]] = np.nan
            elif name.startswith("std_"):
                column /= np.sqrt(is_fitted.mean(axis=1))
        return results

    def _choose(self) -> None:
        metric, results = self.refit if self.multimetric_ else "score", self.cv_results_
        if callable(self.refit):
            self.best_index_ = self._select_best_index(self.refit, metric, results)
        else:
            self.best_index_, means = self.result_.arm, results[f"mean_test_{metric}"]
            self.best_score_ = means[self.best_index_]
            # A setting that ties on the folds it has must not rank first, by rounding or order.
            is_partial = self.result_.samples_per_arm < self.n_splits_
            just_below = np.nextafter(self.best_score_, -np.inf)
            means[is_partial] = np.minimum(means[is_partial], just_below)
            ordered = np.nan_to_num(-means, nan=np.inf, posinf=np.inf)
            results[f"rank_test_{metric}"][:] = 1 + np.sort(ordered).searchsorted(ordered)
        self.best_params_ = results["params"][self.best_index_]


def _mean_of(values: list[Any]) -> Any:
    if isinstance(values[0], dict):
        names = values[0].keys()
        return {n: None if n == "fit_error" else _mean_of([v[n] for v in values]) for n in names}
    return np.mean(values)
