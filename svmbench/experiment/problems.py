"""From a dataset and a few recorded settings to the task that every solver faces."""

from dataclasses import dataclass
from typing import Self

from svmbench.core.arrays import Array, Matrix
from svmbench.core.multiclass import Task, balanced_weights
from svmbench.data.preprocessing import preprocess
from svmbench.experiment.jobs import Choice
from svmbench.experiment.splitting import SplitData


@dataclass(frozen=True)
class Instance:
    """A task, and the rows that its model is scored on."""

    task: Task
    X_train: Matrix
    train_labels: Array
    X_test: Matrix
    test_labels: Array

    @classmethod
    def of(cls, data: SplitData, choice: Choice) -> Self:
        train, test = data.training_rows(choice.split, choice.rows), data.splits[choice.split].test
        X_train, X_test = preprocess(data.dataset, train, test)
        labels = data.dataset.labels
        weights = balanced_weights(labels[train]) if data.sampling.class_weight else None
        task = Task(X_train, labels[train], choice.C, choice.kernel, weights, choice.loss)
        return cls(task, X_train, labels[train], X_test, labels[test])
