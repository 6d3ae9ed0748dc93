"""Predicting scores from all those seen, by Rasch's model: logistic(arm's skill + item's ease).

Scores that were known beforehand give each item a guide, to which its ease is taken to be about
proportional. Items of like ease share a grade, so that a draw looks at each grade and not at each
item. No proof depends on anything here.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Indices
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records
from fastpac_kernels.evaluation.draw_log import NONE, DrawLog

GRADES = 24

_LEAST_CHANCE = 1e-4
_BLUR = 0.3
"""How far the variance of a logit draws its mean chance towards a half."""


class Effect(Record):
    """A skill or an ease."""

    mean: float
    precision: float
    pull: float  # the slope of the log-likelihood, while it is fitted
    guide: float  # its prior mean is so many times that of its kind


class Grade(Record):
    start: int  # in `members`
    size: int
    ease: float
    doubt: float  # the variance of that


class Fit(Record):
    mean_skill: float
    skill_variance: float
    mean_ease: float  # for a guide of 1
    ease_variance: float
    squares: float  # of recent errors of prediction
    binary_squares: float  # what scores of 0 and 1 would have given


class Predictor(NamedTuple):
    fit: Records[Fit]
    skills: Records[Effect]
    eases: Records[Effect]
    grades: Records[Grade]
    grade_of: Indices
    members: Indices
    undrawn: Indices
    """How many items an arm has left in a grade is at arm * GRADES + grade."""


def new_predictor(n_arms: int, guides: Floats) -> Predictor:
    """`refit` it before its first use."""
    n_items, priors = len(guides), {"skill_variance": 2.0, "ease_variance": 2.0, "mean_ease": 1.0}
    return Predictor(
        new_records(Fit, squares=0.5, binary_squares=0.5, **priors),
        new_records(Effect, n_arms, guide=1.0),
        new_records(Effect, n_items, mean=guides, guide=guides),
        new_records(Grade, GRADES),
        np.zeros(n_items, np.int32),
        np.zeros(n_items, np.int32),
        np.zeros(n_arms * GRADES, np.int32),
    )


@inlined
def _logistic(logit: float) -> float:
    return min(max(1.0 / (1.0 + math.exp(-logit)), _LEAST_CHANCE), 1.0 - _LEAST_CHANCE)


@inlined
def dispersion(predictor: Predictor) -> float:
    """The variance of a score about its prediction p, over p (1 - p)."""
    fit = predictor.fit[0]
    return min(1.0, max(1e-3, fit.squares / fit.binary_squares))


@inlined
def predict(predictor: Predictor, arm: int, grade: int) -> float:
    skill, like = predictor.skills[arm], predictor.grades[grade]
    doubt = like.doubt + 1.0 / skill.precision
    return _logistic((skill.mean + like.ease) / math.sqrt(1.0 + _BLUR * doubt))


@inlined
def _step(effect: Effect) -> None:
    effect.mean += min(1.0, max(-1.0, effect.pull / effect.precision))


@inlined
def observe(predictor: Predictor, draw_log: DrawLog, number: int) -> None:
    """Take a new score into its arm's skill. The rest waits for `refit`."""
    cell, fit = draw_log.cells[number], predictor.fit[0]
    skill, chance, spread = predictor.skills[cell.arm], cell.predicted, dispersion(predictor)
    fit.squares += (cell.score - chance) ** 2
    fit.binary_squares += chance * (1.0 - chance)
    chance = predict(predictor, cell.arm, int(predictor.grade_of[cell.item]))
    skill.precision += chance * (1.0 - chance) / spread
    skill.pull = (cell.score - chance) / spread
    _step(skill)


@kernel
def _newton_step(
    predictor: Predictor, draw_log: DrawLog, of_arms: bool, mean: float, variance: float
) -> tuple[float, float]:
    """Fit one kind of effect under this prior. Returns the prior that they then suggest."""
    effects, weight = predictor.skills if of_arms else predictor.eases, 1.0 / dispersion(predictor)
    for index in range(len(effects)):
        effects[index].precision = 1.0 / variance
        effects[index].pull = (mean * effects[index].guide - effects[index].mean) / variance
    for number in range(draw_log.size[0].cells):
        cell = draw_log.cells[number]
        if not math.isnan(cell.score):
            skill, ease = predictor.skills[cell.arm], predictor.eases[cell.item]
            shrink = 1.0 / math.sqrt(1.0 + _BLUR / ease.precision) if of_arms else 1.0
            chance = _logistic(shrink * (skill.mean + ease.mean))
            effect = skill if of_arms else ease
            effect.pull += shrink * weight * (cell.score - chance)
            effect.precision += shrink * shrink * weight * chance * (1.0 - chance)
    # MacKay's update, in which an effect counts as far as its scores have settled it.
    settled, leverage, shift, squares = 3.0, 3.0, 0.0, 6.0  # as if three had a variance of 2
    for index in range(len(effects)):
        effect = effects[index]
        _step(effect)
        share, surprise = (
            1.0 - 1.0 / (variance * effect.precision),
            effect.mean - mean * effect.guide,
        )
        settled, leverage = settled + share, leverage + share * effect.guide**2
        shift, squares = shift + effect.guide * surprise, squares + surprise**2
    return mean + shift / leverage / 2.0, min(9.0, max(0.01, squares / settled))


@kernel
def _grade(predictor: Predictor, draw_log: DrawLog) -> None:
    eases, grades, lowest, highest = predictor.eases, predictor.grades, math.inf, -math.inf
    for item in range(len(eases)):
        lowest, highest = min(lowest, eases[item].mean), max(highest, eases[item].mean)
    for index in range(GRADES):
        grades[index].size, grades[index].ease, grades[index].doubt = 0, 0.0, 0.0
    for item in range(len(eases)):
        index = int(GRADES * (eases[item].mean - lowest) / (highest - lowest + 1e-6))
        grade, predictor.grade_of[item] = grades[index], index
        grade.size, grade.ease = grade.size + 1, grade.ease + eases[item].mean
        grade.doubt += 1.0 / eases[item].precision
    end = 0
    for index in range(GRADES):
        grade = grades[index]
        grade.start = end = end + grade.size
        grade.ease, grade.doubt = grade.ease / max(1, grade.size), grade.doubt / max(1, grade.size)
    for item in range(len(eases)):
        grade = grades[predictor.grade_of[item]]
        grade.start -= 1
        predictor.members[grade.start] = item
    for arm in range(len(predictor.skills)):
        is_whole = draw_log.rows[arm].first == NONE and draw_log.rows[arm].scored > 0
        for index in range(GRADES):
            predictor.undrawn[arm * GRADES + index] = 0 if is_whole else grades[index].size
    for number in range(draw_log.size[0].cells):
        cell = draw_log.cells[number]
        predictor.undrawn[cell.arm * GRADES + predictor.grade_of[cell.item]] -= 1


@kernel
def refit(predictor: Predictor, draw_log: DrawLog) -> None:
    """It takes time in proportion to the arms, the items and the cells drawn."""
    fit = predictor.fit[0]
    fit.mean_ease, fit.ease_variance = _newton_step(
        predictor, draw_log, False, fit.mean_ease, fit.ease_variance
    )
    fit.mean_skill, fit.skill_variance = _newton_step(
        predictor, draw_log, True, fit.mean_skill, fit.skill_variance
    )
    if fit.binary_squares > 8.0:  # old errors were those of a worse fit
        fit.squares, fit.binary_squares = 0.9 * fit.squares, 0.9 * fit.binary_squares
    _grade(predictor, draw_log)


@inlined
def forecast(predictor: Predictor, draw_log: DrawLog, arm: int) -> tuple[float, float]:
    """An arm's predicted total, and the mean variance of its undrawn scores."""
    row, variance = draw_log.rows[arm], 0.0
    total = row.total + row.awaited
    for grade in range(GRADES):
        count = predictor.undrawn[arm * GRADES + grade]
        if count > 0:
            chance = predict(predictor, arm, grade)
            total, variance = total + count * chance, variance + count * chance * (1.0 - chance)
    return total, dispersion(predictor) * variance / max(1, draw_log.size[0].items - row.drawn)


@kernel
def estimate_means(predictor: Predictor, draw_log: DrawLog, means: Floats) -> None:
    """The mean of the scores drawn would mislead, since they are drawn where they look worst."""
    items = draw_log.size[0].items
    for arm in range(len(means)):
        row, lowest, highest = draw_log.rows[arm], math.inf, -math.inf
        number = row.first
        while number != NONE:
            cell = draw_log.cells[number]
            if not math.isnan(cell.score):
                lowest, highest = min(lowest, cell.score), max(highest, cell.score)
            number = cell.next
        rest = (forecast(predictor, draw_log, arm)[0] - row.total) / max(1, items - row.scored)
        total = row.total + (items - row.scored) * min(max(0.0, highest), max(lowest, rest))
        means[arm] = total / items if row.scored else math.nan
