"""TCTI's fixed numbers, each with its derivation or the measurement that set it."""

# Rows

# The training rows end at the first of these shares of the window, and the development rows at the second.
CUTS = (0.5, 0.75)
# Fewer rows give neither a model nor a test: the rank statistic is near normal from about 20.
FEWEST_ROWS = 20
# A series must have values in this share of the training, of the development and of the test rows.
LEAST_PRESENT = 0.25
# The rows that a series' running level remembers. That adds 1 / (2 × 50) = 1% to the noise's variance.
# It also takes out most of a cycle that is too long to be fitted on the training rows.
LEVEL_MEMORY = 50

# The test of a link (Eq. 1, 5 and 6)

# Student's t with 39 degrees of freedom is within 3% of the normal at the 5% level.
BLOCKS = 40
# A block has at least these rows, so that it holds some of the dependence between them.
SHORTEST_BLOCK = 5
# A bootstrap's standard error is then itself known to 1 / √(2 × 400) = 3.5%.
RESAMPLES = 400
# The share of the squared error that a cause must save. Ranks have no scale, and would count rounding.
LEAST_GAIN = 1e-4

# The search (Algorithm 1)

RHOS = tuple(level / 10 for level in range(10, 0, -1))
# A random or Bayesian search spends its budget in this many batches.
ROUNDS = 5
# Each δ is a model to train, so a longer range is thinned to this many.
MOST_DELTAS = 64
# Evidence is the sum of the kept rows' importances. For Gaussian errors that is about 0.18 of the
# likelihood-ratio statistic, so a step of window costs what the AIC would charge for a parameter.
COST_OF_A_STEP = 0.4
# Deferring a tenth of the rows then costs 2, which is more than chance gives one slice.
COST_OF_DEFERRING_ALL = 20.0
# The bivariate test also passes every indirect link, so only a target's strongest are proposed.
MOST_PROPOSED = 8

# Slices

# With half as many development rows, a slice then has more than twice FEWEST_ROWS of them.
ROWS_PER_SLICE = 100
# Past the fitted rows a series' level is known to about this many spreads. That is no new regime.
LEVEL_ERROR = 0.3
# A slice is described by the summaries that lie this many spreads from the usual.
NOTABLE = 0.3

# Models

# A curved input of `var` enters as a line with a hinge at each of these spreads: about its quintiles.
KNOTS = (-0.8, 0.0, 0.8)
# A network stops on this share of the last rows that it is given, and is not fitted to them.
HELD_SHARE = 0.15
STEPS_PER_EPOCH = 8

# Forecasts

# One draw from each 1 / PATHS of a model's errors, so that 20 paths lie beyond each end of a 90% interval.
PATHS = 400
MOST_STEPS = 10_000
# February is 10% shorter than January, and both are a month.
STEP_TOLERANCE = 0.11
