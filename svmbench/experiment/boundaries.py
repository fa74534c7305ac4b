"""The reference model of a problem with few enough features to be drawn, as the report needs it."""

from typing import Any

import numpy as np

from svmbench.core.arrays import Array, dense
from svmbench.core.boundary import Boundary, is_drawable, on_grid
from svmbench.core.task import TaskCertificate
from svmbench.experiment.jobs import Choice, ProblemRecord
from svmbench.experiment.problems import Instance
from svmbench.experiment.records.rows import KERNEL_PARAMETERS

# Enough for a smooth curve at the size of a panel, and few enough rows to tell apart there.
GRID_POINTS, MOST_DRAWN_ROWS = 80, 1000


def is_drawn(case: ProblemRecord, choice: Choice) -> bool:
    is_wanted = case.split == 0 and case.table in ("runs", "path") and not choice.kernel.is_precomputed
    return is_wanted and is_drawable(case.n_features, case.task == "regression")


def boundary_of(dataset: str, case: ProblemRecord, instance: Instance, certificate: TaskCertificate) -> Boundary:
    X, task, predictor = dense(instance.X_train), instance.task, certificate.predictor
    drawn = np.linspace(0, len(X) - 1, min(len(X), MOST_DRAWN_ROWS)).round().astype(int)
    alpha = np.zeros(len(X))
    for pair, proof in zip(task.pairs, certificate.pairs, strict=True):
        if proof.alpha is not None:
            alpha[pair.rows] = np.where(abs(proof.alpha) > abs(alpha[pair.rows]), proof.alpha, alpha[pair.rows])

    def values(points: Array) -> Array:
        return instance.in_user_unit(
            predictor.decision_function(points) if task.n_pairs == 1 else predictor.predict(points)
        )

    columns = case.columns()
    parameters: dict[str, Any] = {
        name: columns[name] for name in ("C", *KERNEL_PARAMETERS) if columns[name] is not None
    }
    return Boundary(
        dataset=dataset,
        kernel=case.kernel,
        loss=case.loss,
        X=X[drawn],
        labels=instance.train_labels[drawn],
        support=np.isin(drawn, certificate.support),
        bounded=np.isin(drawn, certificate.bounded),
        alpha=alpha[drawn],
        **on_grid(values, X[drawn], GRID_POINTS),
        epsilon=task.whole.epsilon * instance.target_spread,
        n_classes=0 if task.is_regression else len(task.classes),
        table=case.table,
        kind=case.choice.kind if case.choice else "",
        n_train=len(X),
        **parameters,
        margin=certificate.margin,
        primal=certificate.primal,
    )
