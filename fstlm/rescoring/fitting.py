"""Minimum expected word error training of a log-linear model, by SciPy's L-BFGS-B.

With features f of each candidate c, and P(c) the softmax of w · f within its list, the weights w minimize

    sum over lists of E[errors]  +  penalty * |w - w0|^2

where w0 uses the first feature alone. The gradient of E[errors] is E[f * (errors - E[errors])].
"""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array
from fstlm.rescoring.lists import Groups
from fstlm.rescoring.settings import TUNING

_HOPELESS = 1e9  # a score this far behind stands for minus infinity, and says nothing of the scale


def posterior_scale(groups: Groups, scores: Array, errors: Array) -> float:
    """The factor that best turns scores into the log probability of being a list's best sentence.

    The likelihood is searched on a grid of quarter octaves, around 1 / the median gap to a list's best score.
    """
    gaps = groups.below_best(scores)
    if not len(real := gaps[(gaps < 0) & (gaps > -_HOPELESS)]):
        return 1.0
    is_best = groups.below_best(-errors) == 0
    scales = 2.0 ** np.arange(-3, 6, 0.25) / -np.median(real)
    fits = [np.log(groups.sums(groups.posteriors(scale * gaps) * is_best)).sum() for scale in scales]
    return float(scales[np.argmax(fits)])


@dataclass(frozen=True, eq=False)
class Problem:
    """Candidates with their word errors and features. The first feature is a log posterior."""

    groups: Groups
    errors: Array  # (candidates,)
    features: dict[str, Array]  # each (candidates,)

    def where(self, rows: Array) -> "Problem":
        """The candidates that a mask keeps."""
        sizes = self.groups.sums(rows.astype(int))
        features = {name: values[rows] for name, values in self.features.items()}
        return Problem(Groups(sizes[sizes > 0]), self.errors[rows], features)

    def totals(self, weights: dict[str, float]) -> Array:
        terms = (weight * self.features[name] for name, weight in weights.items())
        return sum(terms, np.zeros(len(self.errors)))

    def errors_with(self, weights: dict[str, float]) -> Array:
        """Of each list's winner."""
        return self.errors.take(self.groups.winners(self.totals(weights)))

    def fit(self, least: dict[str, float]) -> dict[str, float]:
        """Weights no lower than `least` says. They are drawn toward using the first feature alone."""
        from scipy.optimize import minimize

        groups, (columns, spreads) = self.groups, self._standardized()
        start = spreads * (np.arange(len(spreads)) == 0)

        def expected_errors(weights: Array) -> tuple[float, Array]:
            posteriors = groups.posteriors(weights @ columns)
            expected, moved = groups.sums(posteriors * self.errors), weights - start
            gradient = columns @ (posteriors * (self.errors - expected.repeat(groups.sizes)))
            return expected.sum() + TUNING.penalty * moved @ moved, gradient + 2 * TUNING.penalty * moved

        bounds = [(least.get(name, -np.inf) * spread, np.inf) for name, spread in zip(self.features, spreads)]
        limits = {"maxiter": TUNING.steps, "ftol": 1e-6}
        best = minimize(expected_errors, start, method="L-BFGS-B", jac=True, bounds=bounds, options=limits)
        return dict(zip(self.features, (best.x / spreads).tolist()))

    def _standardized(self) -> tuple[Array, Array]:
        """`(features, candidates)`, less each list's mean and over the spread; and the spreads."""
        groups = self.groups
        means = (
            (groups.sums(values) / groups.sizes).take(groups.owners) for values in self.features.values()
        )
        columns = np.stack([values - mean for values, mean in zip(self.features.values(), means)])
        spreads = columns.std(axis=1)
        is_constant = spreads < 1e-9
        columns[is_constant], spreads[is_constant] = 0, 1
        columns /= spreads[:, None]
        return columns, spreads

    def held_out_errors(self, folds: Array, least: dict[str, float]) -> Array:
        """Of each list's winner, under weights from the lists of the other folds."""
        errors = np.zeros(len(folds), int)
        for fold in np.unique(folds):
            others = (folds != fold).take(self.groups.owners)
            weights = self.where(others).fit(least)
            errors[folds == fold] = self.errors_with(weights)[folds == fold]
        return errors
