"""A grid search for scikit-learn that needs fewer fits. It needs the `sklearn` extra."""

from fastpac.sklearn.search import CertifiedSearchCV

__all__ = ["CertifiedSearchCV"]
