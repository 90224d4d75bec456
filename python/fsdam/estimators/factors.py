"""The joint model as an estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from fsdam.model.fitted import Model
from fsdam.model.options import FactorOptions as Defaults
from fsdam.model.uses.likelihood import log_likelihood

from .base import Base


class MonotoneFactors(Base):
    """Monotone factor analysis: all factors at once, rotated, with a posterior for every score.

    For marker j on its working scale, link_j(y) = g_j(loadings_j . z) + normal noise, where z is standard normal,
    and the link and the curve g are increasing. So every marker is monotone in every factor. The fit maximises a
    variational bound on the likelihood. Scores are posterior means. The factors come in order of the variance
    that they explain, each turned so that its positive loadings outweigh its negative ones.

    Parameters
    ----------
    n_components : int or None
        How many factors. None starts from the number of Horn's parallel analysis, and drops or adds factors
        while that lowers the BIC. No factor may rest on a single marker, and an added one must be a major one.
    rotation : {"varimax", "oblimin", "none"}
        Uncorrelated factors, correlated ones (direct quartimin), or the unrotated ones of R's `factanal`.
    transformation, lower, upper, adjust, preserve
        As in `FSDAM`.
    flexibility : float, or (curves, links)
        Multiplies the prior's standard deviation of the log slopes. 0 is linear factor analysis, and (0, 1) a
        Gaussian copula factor model.
    max_iter, tol : int, float
        The fit ends when an iteration adds less than `tol` a cell to the bound, on average over four.
    device, verbose
        As in `FSDAM`.
    random_state
        Accepted as by the other estimators; this fit does not depend on it.

    Attributes
    ----------
    loadings_ : (p, m) the pattern: each marker's direction among the factors, as long as the root of its
        communality. With straight curves, the usual loadings.
    uniquenesses_ : (p,) the noise's share of each marker's variance.
    factor_correlations_ : (m, m), the identity unless the rotation is oblimin.
    """

    _kind = Defaults

    def __init__(
        self,
        n_components: int | None = None,
        *,
        rotation: str = Defaults.rotation,
        transformation: Any = None,
        lower: float | Mapping[Any, float] | None = None,
        upper: float | Mapping[Any, float] | None = None,
        adjust: str | Sequence[str] | None = None,
        preserve: str | Sequence[str] | None = None,
        flexibility: float | tuple[float, float] = Defaults.flexibility,
        max_iter: int = Defaults.max_iter,
        tol: float = Defaults.tol,
        device: str = Defaults.device,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.rotation = rotation
        self.transformation = transformation
        self.lower = lower
        self.upper = upper
        self.adjust = adjust
        self.preserve = preserve
        self.flexibility = flexibility
        self.max_iter = max_iter
        self.tol = tol
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The rows' mean log-likelihood in the markers' own units, or rather its variational lower bound."""
        model = self._model()
        return log_likelihood(model, model.read(X), sample_weight)

    def _adopt(self, model: Model) -> Self:
        found = model.structure()
        assert found is not None
        self.loadings_, self.uniquenesses_, self.factor_correlations_ = found
        self.directions_ = model.report.directions.astype(int)
        return super()._adopt(model)
