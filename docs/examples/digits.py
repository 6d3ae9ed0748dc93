"""Pick the best of 30 scikit-learn classifiers, predicting as few test digits as possible."""

from sklearn import datasets, ensemble, neighbors, svm, tree
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split

import fastpac as fp

images, labels = datasets.load_digits(return_X_y=True)
train, test, train_labels, test_labels = train_test_split(
    images, labels, test_size=0.7, random_state=0
)
families = {
    "neighbours": (neighbors.KNeighborsClassifier, [1, 3, 9, 27, 81, 243]),
    "svm gamma": (lambda gamma: svm.SVC(gamma=gamma), [1e-5, 1e-4, 1e-3, 3e-3, 5e-3, 1e-2]),
    "tree depth": (
        lambda depth: tree.DecisionTreeClassifier(max_depth=depth, random_state=0),
        [2, 3, 4, 6, 9, 12],
    ),
    "forest size": (
        lambda size: ensemble.RandomForestClassifier(size, random_state=0),
        [1, 2, 3, 5, 8, 15],
    ),
    "ridge alpha": (RidgeClassifier, [0.1, 10, 1e3, 1e4, 1e5, 1e6]),
}
models = {
    f"{family} {setting:g}": make(setting).fit(train, train_labels)
    for family, (make, settings) in families.items()
    for setting in settings
}


def is_right(model, item):
    return model.predict(test[[item]])[0] == test_labels[item]


result = fp.select_best(models, is_right, items=range(len(test)), epsilon=0.02, seed=0)
table = len(models) * len(test)
accuracies = {name: model.score(test, test_labels) for name, model in models.items()}
print(result.sentence)
print(
    f"{result.evaluations:,} of {table:,} evaluations: {1 - result.evaluations / table:.0%} saved"
)
print(f"its accuracy is {accuracies[result.best]:.4f}; the best is {max(accuracies.values()):.4f}")
