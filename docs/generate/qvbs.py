"""Expand models of the Quantitative Verification Benchmark Set into UMB files, with stormpy.

python docs/generate/qvbs.py JANI_FOLDER UMB_FOLDER

The files are named and labelled as `fastpac bench --models UMB_FOLDER` expects.
"""

import sys
from pathlib import Path
from typing import Any

import stormpy

# The set's file, its constants, and the name of its property.
QUESTIONS = [
    ("consensus.4", "K=4", "disagree"),
    ("consensus.4", "K=4", "steps_min"),
    ("consensus.6", "K=2", "disagree"),
    ("csma.3-2", "", "all_before_max"),
    ("firewire_dl", "delay=36,deadline=800", "deadline"),
    ("resource-gathering", "B=400,GOLD_TO_COLLECT=30,GEM_TO_COLLECT=30", "expsteps"),
    ("wlan.4", "COL=0", "cost_min"),
    ("wlan.4", "COL=0", "time_max"),
]


def export(source: Path, constants: str, name: str, folder: Path) -> Path:
    description, properties = stormpy.parse_jani_model(source)
    asked = [each for each in properties if each.get_name() == name]
    description, (question,) = stormpy.instantiate_constants(description, constants, asked)
    formula = question.get_raw_formula()
    options = stormpy.BuilderOptions([formula])
    options.set_build_all_labels()  # which also keeps the states beyond the goal
    model, path = stormpy.build_model(description, options=options), formula.subformula
    goal = _states(model, path.right_subformula if path.is_until_formula else path.subformula)
    sets = {"goal": goal}
    if path.is_until_formula:
        sets["avoid"] = ~_states(model, path.left_subformula)
    for label, states in sets.items():
        if not model.labeling.contains_label(label):
            model.labeling.add_label(label)
        model.labeling.set_states(label, states)
    if not model.reward_models:  # a chance gets a reward too, to have something to discount
        chance = formula.is_probability_operator_formula
        paid = [float(goal.get(state) or not chance) for state in range(model.nr_states)]
        model.add_reward_model("reward", stormpy.models.SparseRewardModel[float](paid))
    kind = "reach" if formula.is_probability_operator_formula else "total"
    most = formula.optimality_type == stormpy.logic.OptimizationDirection.MAXIMIZE
    target = folder / f"{source.stem}.{name}.{kind}-{'max' if most else 'min'}.umb"
    stormpy.io.export_to_umb(model, target)
    return target


def _states(model: Any, formula: Any) -> Any:
    return stormpy.model_checking(model, formula).get_truth_values_vector()


if __name__ == "__main__":
    sources, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    for file, constants, name in QUESTIONS:
        print(export(sources / f"{file}.jani", constants, name, folder), flush=True)
