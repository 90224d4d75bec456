"""The unconstrained autoencoder as an estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

from fsdam.model.options import FreeformOptions as Defaults

from .base import Base


class NonlinearPCA(Base):
    """The five-layer autoencoder of Kramer (1991) and Takane (1995), with no monotonicity.

    Minimises log mean (y - g(f(y)))^2 + alpha |weights|^2 / (n (p - m) + 1000 / m^2) for m simultaneous
    components, by L-BFGS. It starts from the principal components and from two Isomap embeddings, and
    keeps the best.

    Parameters
    ----------
    n_components : int or None
        How many; None means as many as are possible.
    transformation, lower, upper, adjust, preserve
        As in `FSDAM`, but the default transformation is "none".
    architecture : {"simultaneous", "sequential", "hierarchical"}
        All components at once; each from the residual of the last (Kramer); or all at once, with
        every leading set made to rebuild the data (Scholz and Vigário 2002).
    hidden_units : int
        Tanh units in the encoder, and in the decoder.
    alpha : float
        The ridge.
    max_iter, tol : int, float
        Training ends when 100 iterations remove less than the share `tol` of the loss.
    n_init : int
        Random draws of the units, for each of the three starts.
    standardize, device, random_state, verbose
        As in `FSDAM`.
    """

    _kind = Defaults

    def __init__(
        self,
        n_components: int | None,
        *,
        transformation: Any = None,
        lower: float | Mapping[Any, float] | None = None,
        upper: float | Mapping[Any, float] | None = None,
        adjust: str | Sequence[str] | None = None,
        preserve: str | Sequence[str] | None = None,
        architecture: str = Defaults.architecture,
        hidden_units: int = Defaults.hidden_units,
        alpha: float = Defaults.alpha,
        max_iter: int = Defaults.max_iter,
        tol: float = Defaults.tol,
        n_init: int = Defaults.n_init,
        standardize: bool = Defaults.standardize,
        device: str = Defaults.device,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.transformation = transformation
        self.lower = lower
        self.upper = upper
        self.adjust = adjust
        self.preserve = preserve
        self.architecture = architecture
        self.hidden_units = hidden_units
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.standardize = standardize
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
