"""The transform's thresholds, each with its derivation or the measurement that set it."""

# Counters

# A fair coin gives this many rises in a row once in a million tries.
FEWEST_RISES = 20
# A counter falls only at a restart, which is rare and gives up many steps' worth of increase.
MOST_FALLS, SMALLEST_RESET = 0.05, 3.0

# Scales

# The floor is this quantile of the positive values, so that a few tiny ones do not become outliers.
FLOOR_QUANTILE = 0.02
# Noise grows with the level to the power 0 where it adds, and 1 where it multiplies. Counts lie halfway, and
# the estimate is a fifth too low, since the smallest innovations are floored.
GROWTH_POWER, CLEAR_GROWTH = 0.4, 2.0
# A series whose peaks are this many times its median multiplies too. Exponential noise reaches 7.6 times.
PEAKS_OVER_MEDIAN = 10.0

# Cycles and trend

# A period counts once it is seen about twice, and has a median for each slot once it is seen four times.
FEWEST_TURNS, MEDIAN_TURNS = 1.85, 4
# The trend has a knot no more often than this many rows, or than the longest period.
ROWS_PER_KNOT, MOST_KNOTS = 250, 60
# With fewer rows a series has a mean and nothing else.
FEWEST_CYCLE_ROWS = 48
# A burst is clipped at this many mean deviations, four spreads of a normal, or it would echo on other days.
BURST = 5.0
# Nearer to 1, a random walk's constant could not be told.
MOST_MEMORY = 0.995
# What smooth harmonics leave of a profile is sharp if one slot, or all together, stand out by this many
# standard errors. Chance does so in about one series of a hundred, at the price of a noisier profile.
SHARP = 4.5
# A period that is seen too seldom for a median in each slot has medians in this many bins.
COARSE_BINS = 24
# A weekend that differs in more harmonics than these has a shape of its own.
FEW_HARMONICS = 6
# Power over the noise around it is exponential with mean 1 where there is no wave. So chance passes
# CLEAR_PEAK in no bin of any window, and CLEAR_HARMONIC in one harmonic of 8,000.
CLEAR_PEAK, CLEAR_HARMONIC = 24.0, 9.0
# A bound on the work only. A line with overtones brings all its harmonics.
MOST_PEAKS = 16
# The noise is read from bands of this many bins, which gives it to about a sixth.
NOISE_BAND = 40
# Short entities' means count as levels if their early and late means correlate by this much.
PERSISTENT = 0.4

# Summer time

# Another clock must take this share off the variance that is left, on average, in a sample of the series.
# Series with no cycle gain a tenth of it by chance.
CLOCK_GAIN, CLOCK_SAMPLE = 0.01, 24

# Shared breaks

# A level is the mean of this many rows: few for an outage, and more for a shift that is small but lasts.
SHORT_LEVEL, LONG_LEVEL = 8, 48
# In spreads of a series' usual changes of level. Student's t noise with 3 degrees of freedom stays below.
CLEAR_BREAK = 6.0
# More breaks than these few are the system's habit, and are evidence like any other movement.
FEW_BREAKS, ROWS_PER_BREAK = 4, 1000
# A zero is out of place where a series usually lies this many of its median deviations away.
ZERO_DEVIATIONS = 4.0
# A series that moves in fewer of its steps has no usual change to measure one by.
LIVELY = 0.1

# Outliers, gaps and rests

# Beyond this many spreads, values level off at twice as many. Gaussian noise never gets there.
WINSOR_SPREADS = 5.0
# Innovations are what this many of a series' own last values do not predict.
INNOVATION_ORDER = 3
# A series whose cycles leave less than this share of its spread is all cycle: the rest is the fit's error.
ALL_CYCLE = 0.003
# A series that moves in a tenth of its steps is still for this many once in a hundred times, by chance.
REST_ROWS = 43

# Copies

# The share of a copy's variance that its original may leave. Rounding to float32 leaves about this much of
# a series whose level is 500 times its spread.
EXACT_COPY = 1e-9
# Innovations that correlate by this much differ by a sixteenth of their spread. Which of two such series
# has an edge is then chance, even on a fortnight of five-minute rows.
NEAR_COPY = 0.99
# Exact relations show in any rows, so the search for them reads at most this many.
SEARCHED_ROWS = 2000
# Fewer rows in common cannot show that two series are the same.
FEWEST_EXACT_ROWS = 20
