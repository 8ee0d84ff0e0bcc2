"""The thresholds of `why`, each with its derivation or the measurement that set it."""

# Rows

# With fewer normal rows than this no graph is looked for, and a stored graph's spreads stand in for theirs.
FEWEST_NORMAL = 30
# The rows before the period that are read with a config: a day at five minutes, and several times any memory.
LEAD_IN = 288
# The rows that are kept before and after the period. A memory of 0.97 forgets 95% in as many.
MARGIN = 100

# What is abnormal

# A series that has been seen to move only a few times is taken to be able to move by this share of its level.
# It is about the median spread of the series of real services.
PRIOR_SHARE = 0.1
# A spread of means comes from at least this many stretches of normal rows that do not overlap.
FEWEST_STRETCHES = 20
# The period is scanned in stretches that shrink by this factor, down to this many rows.
SCAN_FACTOR, SHORTEST_STRETCH = 4, 3
# Rows near an incident may be part of it, so they can widen a stored spread only by this factor.
MOST_WIDENING = 3.0

# Origins

# An incident takes a cause far past the values that a slope was fitted on. What the cause is then said to
# add is trusted only to within this share.
EXTRAPOLATION = 0.5
# No mechanism is held to less than this share of its target's spread, not even an identity that was rounded.
EXACT = 0.02
# A score that one series in some thousands reaches by chance.
CLEAR = 4.0
# The work grows with the square of this. Further ancestors count towards the series that they act through.
MOST_ORIGINS = 30

# What bears on the target

# Of the cosine between two series' deviations. One that was as far off around the period keeps a ninth.
POWER = 4
# Two series are related if their changes' ranks are correlated by this much, and by three standard errors.
RELATED = 0.1
