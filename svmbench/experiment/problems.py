"""From a dataset and a few recorded settings to the task that every solver faces."""

from dataclasses import dataclass
from typing import Self

from svmbench.core.arrays import Array, Matrix
from svmbench.core.task import Task, balanced_weights
from svmbench.data.preprocessing import preprocess
from svmbench.experiment.jobs import Choice
from svmbench.experiment.splitting import SplitData
from svmbench.selection.scores import mean_and_spread


@dataclass(frozen=True)
class Instance:
    """A task, and the rows that its model is scored on."""

    task: Task
    X_train: Matrix
    train_labels: Array
    X_test: Matrix
    test_labels: Array
    # A regression task has its targets standardised by these. The labels here stay in the user's unit.
    target_mean: float = 0.0
    target_spread: float = 1.0

    @classmethod
    def of(cls, data: SplitData, choice: Choice) -> Self:
        train, test = data.training_rows(choice.split, choice.rows), data.splits[choice.split].test
        X_train, X_test = preprocess(data.dataset, train, test)
        labels, test_labels = data.dataset.labels[train], data.dataset.labels[test]
        if not data.dataset.is_regression:
            weights = balanced_weights(labels) if choice.balanced else None
            task = Task(X_train, labels, choice.C, choice.kernel, weights, choice.loss)
            return cls(task, X_train, labels, X_test, test_labels)
        mean, spread = mean_and_spread(labels)
        targets = (labels - mean) / spread
        task = Task(X_train, targets, choice.C, choice.kernel, None, choice.loss, choice.epsilon, regression=True)
        return cls(task, X_train, labels, X_test, test_labels, mean, spread)

    def in_user_unit(self, predictions: Array) -> Array:
        return self.target_mean + self.target_spread * predictions if self.task.is_regression else predictions
