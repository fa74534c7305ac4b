"""The reference model of a problem with few enough features to be drawn, as the report needs it."""

import numpy as np

from svmbench.core.arrays import dense
from svmbench.core.multiclass import TaskCertificate
from svmbench.experiment.jobs import Choice, ProblemRecord
from svmbench.experiment.problems import Instance
from svmbench.experiment.records.arrays import Boundary

GRID_POINTS = 80


MOST_DRAWN_ROWS = 1000


def is_drawn(case: ProblemRecord, choice: Choice) -> bool:
    return (case.table, case.split, case.n_features) == ("runs", 0, 2) and choice.kind != "precomputed"


def boundary_of(dataset: str, case: ProblemRecord, instance: Instance, certificate: TaskCertificate) -> Boundary:
    X, classifier = dense(instance.X_train), certificate.classifier
    low, high = X.min(axis=0), X.max(axis=0)
    border = np.where(high > low, 0.1 * (high - low), 1)
    grid_x, grid_y = np.linspace(low - border, high + border, GRID_POINTS).T
    points = np.stack(np.meshgrid(grid_x, grid_y), axis=-1).reshape(-1, 2)
    surface = classifier.decision_function(points) if len(certificate.pairs) == 1 else classifier.predict(points)
    alpha = np.zeros(len(X))
    for pair, proof in zip(instance.task.pairs, certificate.pairs, strict=True):
        if proof.alpha is not None:
            alpha[pair.rows] = np.where(abs(proof.alpha) > abs(alpha[pair.rows]), proof.alpha, alpha[pair.rows])
    drawn = np.linspace(0, len(X) - 1, min(len(X), MOST_DRAWN_ROWS)).round().astype(int)
    return Boundary(
        dataset=dataset,
        kernel=case.kernel,
        loss=case.loss,
        X=X[drawn].astype(np.float32),
        labels=instance.train_labels[drawn],
        support=np.isin(drawn, certificate.support),
        alpha=alpha[drawn],
        grid_x=grid_x,
        grid_y=grid_y,
        decision=surface.reshape(GRID_POINTS, GRID_POINTS).astype(np.float32),
    )
