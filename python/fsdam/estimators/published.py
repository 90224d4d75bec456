"""The published recipe as an estimator."""

from typing import Any

from fsdam.model.options import PublishedOptions as Defaults

from .base import Base


class PublishedFSDAM(Base):
    """FS-DAM as Fong and Xu (2021) trained it, for reproducing published work.

    Stage m minimises, by Adam, mean (y - g(C1, ..., Cm))^2 + tau1 * (negative slopes of g in Cm)
    + tau2 * sum |cov(Cm, earlier component)|. Its curves are only nearly monotone, and it takes no
    missing values; `FSDAM` is faster and more accurate.

    Parameters
    ----------
    n_components : int or None
        How many; None means as many as are possible.
    architecture : {"stepwise", "sequential"}
        Whether a stage rebuilds the data from all scores so far, or the last residual from its own.
    constraint : {"grid", "observed", "differences", "clamp", "none"}
        Slopes penalised on a grid (first stage; then at the rows), at the rows, or as differences
        between neighbouring rows; or the decoder's weights clamped at 0; or nothing.
    hidden_units, epochs : int
    tau1, tau2, tau3 : float
        Weights of the slope penalty, the covariance penalty, and the later stages' grid.
    reduction : {"mean", "sum"}
        How the negative slopes are totalled.
    early_stop : bool
        Whether a stage also ends at a relative change in the loss below 1e-8.
    standardize : bool
        False takes the numbers as they come, uncentred too, as CRAN's FSDAM does.
    device, random_state, verbose
        As in `FSDAM`.
    """

    _kind = Defaults

    def __init__(
        self,
        n_components: int | None = None,
        *,
        architecture: str = Defaults.architecture,
        constraint: str = Defaults.constraint,
        hidden_units: int = Defaults.hidden_units,
        epochs: int = Defaults.epochs,
        tau1: float = Defaults.tau1,
        tau2: float = Defaults.tau2,
        tau3: float = Defaults.tau3,
        reduction: str = Defaults.reduction,
        early_stop: bool = Defaults.early_stop,
        standardize: bool = Defaults.standardize,
        device: str = Defaults.device,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.architecture = architecture
        self.constraint = constraint
        self.hidden_units = hidden_units
        self.epochs = epochs
        self.tau1 = tau1
        self.tau2 = tau2
        self.tau3 = tau3
        self.reduction = reduction
        self.early_stop = early_stop
        self.standardize = standardize
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
