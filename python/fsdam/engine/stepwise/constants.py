"""The default method's statistical constants, each with its reason. Variances are shares of a variable's own."""

# The linear axis
RESIDUAL_OFFSET = 0.7  # in the criterion's logarithm: at 0 one variable takes the axis, at infinity this is PCA
CLIMB_STEPS = 30  # a fixed number keeps each climb's end a continuous function of the covariance
CLEAR_LEAD = 0.02  # by which a climb from beside the first principal axis must beat the one from that axis
MATCH_DAMPING = 1.5  # in the step that takes the earlier curves out of the score, which heavy tails can make long
LEADING_AXES = 32  # with a diagonal, they stand for the covariance of a wider table

# The decoder's units
BROAD_SLOPE = 0.7  # per standard deviation of the scores: one gentle bend across the data
BROAD_REACH = 3.0  # standard deviations over which the broad units' centres lie, so that curves go on into the tails
KNOT_SLOPE = 1.3  # per distance between two knots, so that neighbouring units overlap into a smooth curve
ROWS_PER_UNIT = 4  # more units than that gain about 1%, and a fit's time goes with their square
MOST_WEIGHTS = 200_000  # in the decoder of a short, wide table; a long one may have twice as many

# The decoder's ridge
RIDGE = 4.0  # the middle of the range that leave-one-out error chooses from ...
RIDGE_RANGE = 16.0  # ... which goes this many times lower and higher
MANY_ROWS = 2000  # or variables; beyond, each row's leverage is taken as the mean, and choosing the ridge costs nothing
NEARLY_COMPLETE = 0.9  # with this share of its cells seen, a variable's expected values will do for the rest
TREND_PENALTY = 6.0  # on a linear trend made of units, which would level off beyond the data

# Many components
BENT_STAGES = 32  # later encoders stay linear, which halves their time
LINES_BEYOND = 128  # variables, the last decoders are linear too: all 499 of 500 x 1,000 then take a tenth of the time

# The encoder
SETTLED_ERROR = 1e-3  # `tol` is a share of at least this error, so that the bending of exact data ends
SCORE_NOISE = 0.13  # a typical variable's noise, which sets how far a score of few variables trusts any of them
SLIGHT_LOADING = 0.15  # counts half; it is what chance gives in a few hundred rows, and is fixed so as not to drift
DAMPING = 0.1  # of the mean curvature, so that a row on a plateau of the curve takes no long step
ENCODER_RIDGE = 3.0  # in rows; units that cut the curve at neighbouring knots are nearly collinear
LINEAR_SHARE = 0.1  # of the linear score always stays, so that scores keep rising beyond the data

# Near-ties
NEAR_TIE = 0.16  # the chance that the next axis would lead, when it is one standard error behind
