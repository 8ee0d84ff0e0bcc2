"""The networks' fixed numbers, each with its derivation or the measurement that set it."""

# Rows

# The rows are cut into this many blocks of time, which are dealt out so that each part spans the window.
BLOCKS = 20
# Of every four blocks the last is held out for the verdicts. These stop the training.
STOPPING_BLOCKS = (1, 9, 17)
# A network has about 150 weights, and is fitted on 60% of the rows: two rows a weight.
FEWEST_ROWS = 500
# With more rows, a network trains on an even sample of this many. Its error from noise is then about 2%.
MOST_ROWS = 8000

# The test for left-over structure

# Up to this many series are tried at every lag. Among more, a pass over their recent means picks so many.
POOL = 48
# Of the known causes, of the series that move the residual's size, and of their partners in a product.
CANDIDATES_OF_A_KIND = 3
# Two products of three, or the largest of several. Each channel adds 36 weights.
MOST_CHANNELS = 6
# Residuals and candidates are clipped at this many spreads, so that one burst is no structure.
CLIP = 4.0
# A series that correlates with the residual by this much has an effect on its own, or is moved by the
# target. Discovery has weighed that and not made it a cause, so it is no candidate.
OWN_EFFECT = 0.1
# A product must stand out by this many standard errors: p = 1e-7, for about 1e5 products within reach.
CLEAR = 5.3
# Among the known causes there are about 100 products, so p = 2e-4 will do.
CLEAR_AMONG_KNOWN = 3.7
# From block to block it must reach this share of that. Student's t of 15 blocks then passes once in 750.
STEADY = 0.75
# The share of the residual's variance for which a network is trained, if it may find a new cause: twice the
# weakest edge, squared. And if it can only fit the known causes better: a twentieth of it.
WORTH_A_CAUSE, WORTH_A_FIT = 0.025, 0.05

# The network

# Four units leave 9% more error than the noise on the largest of three causes, and eight 5%.
UNITS = 8
# On planted gates and products, three times the steps at a smaller rate gain under 1% of the error.
EPOCHS, LEARNING_RATE, PATIENCE = 120, 0.05, 20
# A network wins if it takes this part of the share that it was trained for off the held-out error.
WIN = 0.5
# A stretch of this many spreads with no value is a hollow. A flag's two values lie at least 2 apart.
HOLLOW = 1.0
# A cause is permuted this many times, and the predictions are averaged.
PERMUTATIONS = 4
