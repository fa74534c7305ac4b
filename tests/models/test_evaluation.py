"""What the scores of new rows say."""

import numpy as np

from svmbench.models.evaluation import ClassScores


def test_rows_of_unknown_classes_are_not_called_one_class():
    scores = ClassScores(("a", "b"))
    scores.add(np.array([-2, -2]), np.array([0, 1]), guess=0)
    assert "knows none of these rows' classes" in scores.describe()
