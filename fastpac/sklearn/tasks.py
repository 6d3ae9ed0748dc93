"""Tells a search's callbacks of its tasks, under the names that `GridSearchCV` gives them."""

import contextlib
from collections.abc import Iterator
from typing import Any


class Tasks:
    """It does nothing for a search without callbacks, which scikit-learn has from 1.9."""

    def __init__(self, search: Any, data: tuple[Any, Any], weights: Any) -> None:
        metadata = None if weights is None else {"sample_weight": weights}
        self._search, self._data = search, {"X": data[0], "y": data[1], "metadata": metadata}
        self._current: Any = None

    @contextlib.contextmanager
    def _running(self, task: Any, **data: Any) -> Iterator[None]:
        outer, self._current = self._current, task
        if task:
            task.call_on_fit_task_begin(estimator=self._search, **data)
        yield
        if task:
            task.call_on_fit_task_end(estimator=self._search, **data)
        self._current = outer

    def whole(self) -> contextlib.AbstractContextManager[None]:
        search, root = self._search, None
        if hasattr(search, "_skl_callbacks"):
            root = search._init_callback_context(max_subtasks=1 + bool(search.refit))
        return self._running(root, **self._data)

    def searching(self, most_fits: int) -> contextlib.AbstractContextManager[None]:
        return self._running(self._subtask("search", max_subtasks=most_fits))

    def one_fit(self) -> dict[str, Any]:
        """The arguments with which `_fit_and_score` reports itself."""
        task = self._subtask("candidate-split-evaluation")
        return {"caller": self._search, "callback_ctx": task} if task else {}

    @contextlib.contextmanager
    def refitting(self, estimator: Any) -> Iterator[None]:
        task = self._subtask("refit-with-best-params")
        passed_on = task.propagate_callback_context(estimator) if task else contextlib.nullcontext()
        with passed_on, self._running(task, **self._data):
            yield

    def _subtask(self, name: str, **options: Any) -> Any:
        return self._current and self._current.subcontext(name, **options)
