"""The thresholds of what comes before any search, each with its derivation or the measurement that set it."""

# Identities

# An identity leaves at most this share of a series' typical change. Rounding to cents or to three digits
# leaves less, and the tightest measured links in the benchmarks leave more.
EXACT = 0.01
# Gaps blur the search's correlations, so it passes on whatever leaves less than this share of variance.
SUSPECT, MOST_PARTS = 0.1, 64
# Log odds that a member is the one made of the others: it alone stands on its side of the equation; it
# alone takes both signs; it is a count, though another member is not. And for each unit of log determinant,
# up to a limit, that the others are independent.
LONE, DIFFERENCE, COUNT, INDEPENDENT, MOST_DEPENDENT = 2.5, 5.0, -8.0, 5.0, -4.0

# The longest lag

# Five hours of five-minute rows. The screen's work grows in proportion, so longer lags must be asked for.
FURTHEST_SEARCHED = 64
# As far as a series' own past is always read, which costs little and catches effects too faint to date.
SHORTEST_CHOSEN = 3
# Against every cause, this many effects show each lag that one link in fifty has.
EFFECTS_SEARCHED = 200
# A little under the default `min_strength`. Long data shows fainter echoes, which would be no edges.
FAINTEST_CORRELATION = 0.08
