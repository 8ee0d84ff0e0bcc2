"""The default method's thresholds, each with its derivation or the measurement that set it.

Information is minus the logarithm of the share of variance that is left: about a squared correlation.
The measurements are those of `benchmarks.real` and `benchmarks.accuracy`. The stages that it shares
have theirs in `thresholds.py` of `preprocessing`, `mechanism` and `discovery`.
"""

# The past

# The screen holds a shifted copy of each residual for each lag: at most this many values, or 64 MiB.
SCREEN_VALUES = 2**24

# The time scale

# Series are searched as means of STRIDE rows if each step keeps SMOOTH of the last, their closest ties are
# under FAINT, and those grow GROWTH times at the stride. At 4, a tie that only grows with the stride's
# noise stays at 1 and one spread over the stride's lags reaches 4 or more.
STRIDE, FEWEST_STRIDES = 4, 500
SMOOTH, FAINT, GROWTH = 0.95, 0.05, 2.0

# The same step

# A series takes its parents from this many candidates, whose 1,024 subsets are all scored.
CANDIDATES = 10
# No model holds all that a strong tie carries, and what it misses looks like further, weaker links. So a
# cause pays this share of its own and its target's closest tie. At 0.05 the latency call graphs and the shop
# are best; the Danube would gain from more. A lagged cause also stands in for noise, and pays more.
MISFIT, LAG_MISFIT = 0.05, 0.2
# In the warm search a parent costs this many nats, which bounds what a collider or a chain can say.
# From 2.5 to 6, no suite's F1 moves by more than 0.04.
PARENT_NATS = 3.5
# Each search has this many chains. Each cools from HOT times its last heat, and its last sweeps count.
CHAINS, HOT = 12, 75.0
COLD_SWEEPS, COLD_KEPT, WARM_SWEEPS, WARM_KEPT = 50, 10, 80, 60
# The cold search tells apart differences of information of this size, a third of the least charge.
RESOLUTION = 0.004
# A link is oriented if the cold search has it this often, and is an edge only if the warm one has it this
# often. On the Danube, true links average 0.95 there and false ones 0.65.
POSSIBLE, CERTAIN = 0.15, 0.75
# With this much of their variance in common, noise of a third of the spread decides which of two series
# looks upstream.
TWIN = 0.8
# Above this misfit, chains say nothing of twins, and a twin's looser effects may as well be the other's.
# Planted systems stay under 0.1.
CLEAN = 0.15

# Arrows

# An arrow less sure than this is reported as a pair.
SURE = 0.8
# Log odds for a unit of each measure in `orientation.Asymmetry`. They are a logistic regression, rounded,
# on the true links of the real suites and the simulators, each suite weighing the same. Leaving any one
# suite out moves a weight by at most 0.35.
TAIL, LEAD, VOLATILITY, INDEPENDENCE, PARSIMONY = 0.6, 0.45, 0.2, 0.25, 0.25
# Where links leave dependent noises the model is wrong, and colliders and chains mislead. For each unit of
# the graph's mean misfit, they and a link's own odds lose this share. On true links of real systems a
# logistic regression weighs them at 0.2 and 0.7, and on simulated ones at about 1.
STRUCTURE_DOUBT, OWN_DOUBT = 1.2, 0.15
# Containment turns a lean into an arrow: the log odds of SURE, and a little more. It holds in NEARLY_ALWAYS
# of the rows, at a slope within a factor of ONE_FOR_ONE of 1.
CONTAINS, NEARLY_ALWAYS, ONE_FOR_ONE = 1.5, 0.9, 4.0
# A log-likelihood ratio is divided by DISPERSION and by this share of the link's own information, since a
# slightly wrong model of a strong link gains more than chance would.
DISPERSION, LEAD_MISFIT, VOLATILITY_MISFIT = 2.0, 0.01, 0.05
# The most that the noises' shapes can say, where one direction leaves them independent: odds of 100 to 1.
MOST_INDEPENDENCE = 18.0
# Two noises depend on each other at this level and this correlation of their sizes.
DEPENDENCE_LEVEL, DEPENDENCE_SIZE = 0.005, 0.05
# A lagged arrow is sure once it has a fifth of the information of the tie the other way or within the step.
ECHO = 0.05

# Validation

# Coefficients from four fifths of the rows have 12% more error than from all.
FOLDS = 5
# Rows this near each other may owe their evidence to one event. A fortnight has STRETCHES days.
LONGEST_EPISODE, STRETCHES = 24, 14
# A cause's output is clipped at this many spreads, so that one glitch can neither make an edge nor hide one.
GLITCH = 4.0
# `stability` is the share of this many stretches that show the link. It decides nothing.
STABILITY_BLOCKS = 5
# A cause under STRONG that alone has less than LEAST_ALONE of its effect beside the others only corrects
# them. Beside hidden factors that holds for any cause.
LEAST_ALONE, STRONG = 0.3, 0.3
# A lagged cause must keep this share of its information once the same-step causes are given.
UNSHADOWED = 0.5
# Times `min_strength`. Estimated factors leave some of a hidden driver behind, and a step hides what happens
# within it.
FACTOR_FLOOR, SAME_STEP_FLOOR = 1.8, 1.25
# A driver that is all cycle must match its effect's cycles this well. Two days' shapes seldom do by chance.
SAME_SHAPE = 0.98

# Scores

# The ridge, in units of a series' variance, and the power of the prior for a series that seems to drive
# many. The prior lifts AUROC on DREAM3 from 0.71 to 0.75. An edge outranks a pair of the same evidence.
RIDGE, HUBS, EDGE_BONUS = 2.0, 1.5, 10.0
