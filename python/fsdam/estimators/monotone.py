"""The default estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from fsdam.model.fitted import Model
from fsdam.model.options import MonotoneOptions as Defaults

from .base import Base


class FSDAM(Base):
    """Monotone nonlinear PCA: the forward stepwise autoencoder of Fong and Xu (2021), constrained.

    Stage m minimises mean (y - g(C1, ..., Cm))^2 plus a ridge, where every output of g is monotone
    in Cm and Cm is uncorrelated with the earlier components. Both hold by construction.

    Parameters
    ----------
    n_components : int, float or None
        How many; a fraction means as many as explain that share, and None as many as are possible.
    transformation : {"auto", "none", "log"}, mapping, plan or None
        "auto" decides each marker's codes, floor, ceiling, scale and fences. "log" does the same with the scale
        given, and "none" takes the values as they come. A mapping gives variables, by name or position, their scale
        alone: "none", "log", "ordinal" or a shifted log such as "log(x + 5)". A fit's `plan_`, edited or not, is taken
        as it is.
        The default, also for the variables that a mapping leaves out, is "auto"; without `standardize` it is "none".
    lower, upper : float, mapping or None
        Detection limits, for all variables or by variable. A cell beyond one is censored there. So is a cell at
        it, unless the training rows have cells beyond it.
    adjust : name, names or None
        Columns of the table that are covariates, not markers, such as the plate: groups or numbers. Their effects
        are taken out on the working scale. Whole numbers with at most 12 values, and five rows to a value on
        average, are groups.
    preserve : name, names or None
        Columns whose effect must survive the adjustment, such as the arm. New rows need not have them.
    direction : {"consistent", "contrast", "increasing"} or mapping
        How the variables may move with the components: in clusters, each variable in a direction that
        is learnt; as contrasts, for the least error; or all rising. A mapping gives variables, by name
        or position, +1, -1 or 0 (unconstrained); the others are learnt.
    hidden_units : int
        Tanh units in each decoder; each encoder has a quarter as many. Short tables get one for every four
        rows, but at least half of these. Tables with many thousands of variables get half or fewer.
    alpha : float or None
        The ridge on the decoder's units. None chooses it for each stage by leave-one-out error.
    max_iter, tol : int, float
        The encoder is bent to the decoder's curve, at most `max_iter` times, until a bend
        removes less than the share `tol` of the error.
    n_init : int
        Starts for each stage; the one with the least error is kept.
    standardize : bool
        Whether to give every variable unit variance. They are always centred.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        "auto" takes a GPU for large work.
    random_state : int, Generator, RandomState or None
        Seeds the further starts of `n_init`; one start is the same under any seed. None is seed 1, as in R.
    verbose : bool or None
        Whether to show a progress bar; None shows one on long fits.
    """

    _kind = Defaults

    def __init__(
        self,
        n_components: float | None = None,
        *,
        transformation: Any = None,
        lower: float | Mapping[Any, float] | None = None,
        upper: float | Mapping[Any, float] | None = None,
        adjust: str | Sequence[str] | None = None,
        preserve: str | Sequence[str] | None = None,
        direction: str | Mapping[Any, int] = Defaults.direction,
        hidden_units: int = Defaults.hidden_units,
        alpha: float | None = Defaults.alpha,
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
        self.direction = direction
        self.hidden_units = hidden_units
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.standardize = standardize
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _adopt(self, model: Model) -> Self:
        self.directions_ = model.report.directions.astype(int)
        return super()._adopt(model)
