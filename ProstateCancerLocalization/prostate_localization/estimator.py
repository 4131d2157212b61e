"""The 2ν-SVM as a scikit-learn estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .classifier.svm import OverlapError, Problem, class_rates


class TwoNuSVC(ClassifierMixin, BaseEstimator):
    """A linear, binary, cost-sensitive ν-SVM for many samples of few features.

    `gamma` is the share of the cost on the second class; ½ is the classical ν-SVM. `nu` is the paper's
    ν, which must be feasible and give w ≠ 0. None takes half its largest feasible value, or as much
    more as w ≠ 0 needs.
    """

    def __init__(self, nu: float | None = None, gamma: float = 0.5) -> None:
        self.nu = nu
        self.gamma = gamma

    def fit(self, X: ArrayLike, y: ArrayLike) -> "TwoNuSVC":
        x, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) > 2:
            raise ValueError("Only binary classification is supported. Wrap it in OneVsRestClassifier.")
        if not 0 < self.gamma < 1:
            raise ValueError(f"gamma must lie between 0 and 1, not at {self.gamma}.")
        problem, share = Problem(x, codes == 1), float(codes.mean())
        largest = 1 / max(class_rates(1, self.gamma, share))
        candidates = [self.nu] if self.nu is not None else [largest * part for part in (0.5, 0.7, 0.9, 1.0)]
        for nu in candidates:
            try:
                plane = problem.solve(class_rates(nu, self.gamma, share))
                break
            except OverlapError:
                if self.nu is not None:
                    raise
        else:
            # No ν serves this γ. The hulls at rates of 1 are the class means, which differ.
            nu, plane = np.nan, problem.solve((1.0, 1.0))
        self.nu_, self.coef_, self.intercept_ = nu, plane.w[None], np.array([plane.b])
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_[0] + self.intercept_[0]

    def predict(self, X: ArrayLike) -> np.ndarray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
