"""The observation model's statistical constants, each with its reason."""

# Floors, ceilings and discrete markers
FEW_VALUES = 10  # a marker with no more distinct values, each of them repeated, is discrete
DILUTIONS = 16.0  # unless it has four or more, and the greatest is this many times the least positive: titres
TRIM = 0.015  # of a marker's cells at either end may be typos, and have no say in its limits or its scale
FEWEST_CELLS = 12  # say too little of a marker's scale or its tails
PILE = 4  # cells, at the least, make a floor or a ceiling

# The choice of a scale
SHIFTS = (0.0, 0.1, 0.3, 1.0)  # of log(x + c): c over the marker's median
WORTH_A_LOG = 0.05  # the gain a row below which a marker stays as given; well-behaved data gain 0.00 to 0.02
WORTH_A_SHIFT = 0.1  # what a shift must add: the plain log extrapolates better, and a plateau alone gains this much
CHANCE = 3.0  # of log-likelihood in all, which a few dozen rows can gain by luck
SPAN = 4.0  # from a marker's least ordinary value to its greatest; over a lesser span a log is nearly straight
POOLING = 4.0  # times the panel's mean gain lowers that hurdle; a vote would turn half of a panel at once ...
MOST_LOSS = 0.2  # ... down to this loss a row
KNOTS = (-1.0, 0.0, 1.0)  # of the spline, in standard deviations of a marker's prediction
EXACT_CURVE = 0.02  # of a marker's spread: a misfit below it is the spline's own

# Fences, beyond the 5% and the 95% quantile; wild cells; rows that are far out
FENCE = 0.5  # of the span from the 5% to the 95% quantile, beyond those: 3.3 standard deviations of a normal marker
UNSURE = 30  # cells, at which those quantiles are so unsure that the fences are twice as far out
SUSPECT = 0.75  # of the way out to a fence, from where a cell may be wild: a low value times 1,000 gets no further
SURPRISE = 5.0  # standard deviations of the marker given the rest of the row
TOGETHER = 1 / 3  # a row with this share of its cells in far tails, and three or more, is extreme and not mistyped
THROUGHOUT = (0.5, 4)  # a row is far out throughout with this share and this number of its cells outside the fences
OVERWHELMING = 20.0  # standard deviations; so is a row with one such cell that the others vouch for

# The Gaussian, its E-step and EM
FULL_UP_TO = 128  # markers; a wider covariance is held as at most FACTORS leading axes plus a diagonal
FACTORS = 16
ROWS_PER_MARKER = 2.0  # with fewer, so is that of over FACTORS markers: censored cells would be imputed far too low
LEAST_NOISE = 0.01  # of a marker's variance, in that diagonal
SHRINKAGE = 0.1  # times markers over rows: how far correlations move towards 0, which steadies the regressions
SWEEPS = 5  # of expectation propagation from flat sites
DAMPING = 0.8  # the share of its step that a site takes, since a row's sites all move at once
MOST_ROUNDS = 60  # an assay that seven rows in ten lack takes about 25
WIDE_ROUNDS = 8  # with more, the factor of a sub-cohort's assay drifts off to explain other things in the other rows
SETTLED = 0.2  # of a mean's standard error

# Covariates
PRIOR_GROUPS = 4.0  # what the other markers, or the earlier plates, count for in a marker's variance between groups
