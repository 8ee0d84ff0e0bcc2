"""The closed form's thresholds, each with its derivation or the measurement that set it."""

# Rows

# A row counts for less once the rows this near it have this many times the usual variance.
VOLATILITY_ROWS, VOLATILE = 8, 2.0
# Two series with fewer rows in common cannot be tested.
FEWEST_SHARED_ROWS = 16
# A fit leaves out rows that read a gap if that keeps this share of them, and rows that follow a gap of the
# target's if that keeps FOLLOWING. Otherwise a series that is read every third step would have no rows.
COMPLETE, FOLLOWING = 0.4, 0.3
# Among very many series, the first pass reads this many rows. They show a strength of 0.08 at a z of 3.6.
SAMPLED_ROWS = 2048

# Selection

# A bound on the work only: twelve causes with five terms each.
MOST_TERMS = 60
# What one term costs, in selection and when forms are compared: a t-statistic of 2.4. One of the target's own
# past, or a further hinge of a curve, claims no new cause, and needs the usual 2.
TERM_PENALTY, NUISANCE_PENALTY = 6.0, 4.0
# Long data makes any slight misfit significant. Rows count only until half the weakest edge has a squared z
# of a quarter of this, which is about what a cause must reach.
ENOUGH_EVIDENCE = 45

# The screen

# A tie within the step shows faintly at other lags too. So a lagged cause pays this share of that tie.
ECHO = 0.2
# A bound on the work only: a round adds every cause that it sees, and the search stops when none is new.
ROUNDS = 5
# A series is looked at closer if its z is within this of what it must reach there.
SLACK = 1.2
# Past WIDE series, each target's rounds look only at its POOL. Among 10,000, that takes a z of about 3.4 on
# the sample, which a strength of 0.08 gives. A cause that shows only beside another is then missed.
WIDE, POOL = 400, 96
# Each round looks closer at this many series, and this many products. Later rounds take the rest.
SHORTLIST, PRODUCTS = 10, 6

# Hidden factors

# The first factor must move MANY_MOVED series, or four in five and at least FEWEST_MOVED. Fewer are better
# reported as links among them: on real servers, a factor of a dozen takes every edge of the load with it.
FEWEST_MOVED, MANY_MOVED = 12, 20
# A bound on the work only. FINANCE has three.
MOST_FACTORS = 12
# A slow factor is read from means of this many rows, and must move most series, and at least these.
SLOW_ROWS, FEWEST_SLOWED = 16, 5
# The furthest lag at which a factor may act. Each lag of each factor is a term in every regression.
FACTOR_LAGS = 4
# Measured series account for the factors if they add this share of what the factors add, in a sample. On
# FINANCE they add at most 0.16, and on the Danube and the simulated services at least 0.48.
MEASURED, SAMPLED_SERIES = 0.3, 60
# One series is the factor if it leaves this share of what the others have in common. One of several equally
# noisy readings leaves a half, and FINANCE's best 0.38.
OBSERVED = 0.25
# A series takes part in a factor from this correlation, which is the weakest link that drift watches. A slow
# factor moves it at a loading of 0.4, and a quick one at 0.35: about a sixth and an eighth of its variance.
CLEAR_CORRELATION, CLEAR_LOADING, STRONG_LOADING = 0.15, 0.4, 0.35
# Eigenvalues, as multiples of the largest that chance gives. A factor reaches the first. Faint loadings make
# one only if it reaches the second and no other direction the third, since edges make several.
CLEAR_SIZE, LONE_SIZE, NEXT_SIZE = 1.8, 1.7, 1.25

# Fitting

# Residuals this near each other may depend on each other, as far as the intervals go.
CLUSTER_ROWS = 24
# Long data makes any slight misfit significant, so a term is weighed as if there were at most these rows.
MOST_ROWS = 7000
# A product stays one while its factors fall this far below the lowest values that were seen.
DEEPEST_FALL = 20
# A lag counts among a cause's strong ones with this share of the largest weight. A response to changes has
# two lags of about equal weight, of which the first is the one that counts.
STRONG_LAG = 0.6
# A cause has a sign if four fifths of its response go one way, so that the sum keeps this share of it.
ONE_WAY = 0.6
# A slope is the secant over this many spreads to either side, as the usual level may lie on a knot.
NUDGE = 0.25
