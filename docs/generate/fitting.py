"""The fits and the time that `CertifiedSearchCV` saves."""

import time
from typing import Any

import numpy as np
from pages import fill, table
from sklearn import datasets
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from fastpac.sklearn import CertifiedSearchCV

SEEDS, FIT_SECONDS = 3, 0.05
KERNELS = {"C": [0.01, 0.1, 1, 10, 100], "gamma": [0.001, 0.01, 0.1, 1]}
NEIGHBOURS = {"n_neighbors": list(range(1, 41, 2))}
PENALTIES = {"alpha": np.logspace(-3, 4, 20).tolist()}
CANCER, MSE = datasets.load_breast_cancer(return_X_y=True), "neg_mean_squared_error"
FRIEDMAN = datasets.make_friedman1(400, noise=0.5, random_state=0)
NOISY = datasets.make_classification(600, flip_y=0.15, random_state=0)
CASES = {
    "Breast cancer, SVM": (CANCER, SVC(), KERNELS, None),
    "Breast cancer, SVM, AUC": (CANCER, SVC(), KERNELS, "roc_auc"),
    "Breast cancer, neighbours": (CANCER, KNeighborsClassifier(), NEIGHBOURS, None),
    "Digits, SVM": (datasets.load_digits(return_X_y=True), SVC(), KERNELS, None),
    "Wine, SVM": (datasets.load_wine(return_X_y=True), SVC(), KERNELS, None),
    "Iris, SVM": (datasets.load_iris(return_X_y=True), SVC(), KERNELS, None),
    "Noisy labels, SVM": (NOISY, SVC(), KERNELS, None),
    "Friedman 1, SVM, R²": (FRIEDMAN, SVR(), KERNELS, None),
    "Friedman 1, SVM, squared error": (FRIEDMAN, SVR(), KERNELS, MSE),
    "Diabetes, ridge, R²": (datasets.load_diabetes(return_X_y=True), Ridge(), PENALTIES, None),
}


class SlowScaler(StandardScaler):
    def fit(self, *data: Any, **options: Any) -> Any:
        time.sleep(FIT_SECONDS)
        return super().fit(*data, **options)


def timed(search: Any, data: Any) -> float:
    started = time.perf_counter()
    search.fit(*data)
    return time.perf_counter() - started


def row(name: str) -> list[str]:
    data, model, values, scoring = CASES[name]
    pipeline = make_pipeline(SlowScaler(), model)
    grid = {f"{pipeline.steps[1][0]}__{key}": each for key, each in values.items()}
    whole = GridSearchCV(pipeline, grid, cv=10, scoring=scoring)
    ours = [
        CertifiedSearchCV(pipeline, grid, cv=10, scoring=scoring, random_state=seed)
        for seed in range(SEEDS)
    ]
    share = np.mean([timed(each, data) for each in ours]) / timed(whole, data)
    fits = np.mean([each.result_.samples for each in ours])
    loss = whole.best_score_ - min(each.best_score_ for each in ours)
    return [name, f"{whole.best_score_:.3f}", f"{fits:.0f}", f"{share:.2f}", f"{loss:.3f}"]


def generate() -> None:
    CertifiedSearchCV(Ridge(), PENALTIES, cv=10).fit(*FRIEDMAN)  # so that no case compiles
    header = ["Data and model", "Best score", "Fits, of 200", "Share of the time", "Largest loss"]
    fill("sklearn.md", "fits", table(header, list(map(row, CASES))))
