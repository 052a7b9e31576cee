"""Weights that make the expected number of word errors least."""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array
from fstlm.rescoring.lists import Groups

_PENALTY = 0.3  # errors, for a squared weight on a feature of unit spread
_STEPS = 60
_HOPELESS = 1e9  # a score this far behind stands for minus infinity, and says nothing of the scale


def posterior_scale(groups: Groups, scores: Array, errors: Array) -> float:
    """The factor that best turns scores into the log probability of being a list's best sentence."""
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
    errors: Array
    features: dict[str, Array]

    def where(self, rows: Array) -> "Problem":
        """The candidates that a mask keeps."""
        sizes = self.groups.sums(rows.astype(int))
        features = {name: values[rows] for name, values in self.features.items()}
        return Problem(Groups(sizes[sizes > 0]), self.errors[rows], features)

    def totals(self, weights: dict[str, float]) -> Array:
        return sum(weight * self.features[name] for name, weight in weights.items())  # type: ignore[return-value]

    def errors_with(self, weights: dict[str, float]) -> Array:
        """Of each list's winner."""
        return self.errors.take(self.groups.winners(self.totals(weights)))

    def fit(self, least: dict[str, float]) -> dict[str, float]:
        """Weights no lower than `least` says. They are drawn toward using the first feature alone."""
        from scipy.optimize import minimize

        groups = self.groups
        columns = np.stack(
            [
                values - (groups.sums(values) / groups.sizes).take(groups.owners)
                for values in self.features.values()
            ]
        )
        spreads = columns.std(axis=1)
        columns[spreads < 1e-9], spreads[spreads < 1e-9] = 0, 1
        columns /= spreads[:, None]
        start = spreads * (np.arange(len(spreads)) == 0)

        def expected_errors(weights: Array) -> tuple[float, Array]:
            posteriors = groups.posteriors(weights @ columns)
            expected, moved = groups.sums(posteriors * self.errors), weights - start
            gradient = columns @ (posteriors * (self.errors - expected.repeat(groups.sizes)))
            return expected.sum() + _PENALTY * moved @ moved, gradient + 2 * _PENALTY * moved

        bounds = [(least.get(name, -np.inf) * spread, np.inf) for name, spread in zip(self.features, spreads)]
        best = minimize(
            expected_errors, start, jac=True, bounds=bounds, options={"maxiter": _STEPS, "ftol": 1e-6}
        )
        return dict(zip(self.features, (best.x / spreads).tolist()))

    def held_out_errors(self, folds: Array, least: dict[str, float]) -> Array:
        """Of each list's winner, under weights from the lists of the other folds."""
        errors = np.zeros(len(folds), int)
        for fold in np.unique(folds):
            others = (folds != fold).take(self.groups.owners)
            weights = self.where(others).fit(least)
            errors[folds == fold] = self.errors_with(weights)[folds == fold]
        return errors
