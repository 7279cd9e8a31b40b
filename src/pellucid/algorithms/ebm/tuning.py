"""The constants that shape an EBM, in the order in which a fit meets them.

Gains and losses are in units of noise: what one step on pure noise can expect to gain.
benchmarks/ablation.py measures what each mechanism is worth.
"""


# Gradients

# No row asks for a longer step, in log-odds or logarithms. Newton's method would overshoot where
# the hessian is tiny: with separable classes, or a count far above its mean.
LONGEST_STEP = 4.0
NEGLIGIBLE = 3e-5  # of the rows' squared gradients: a change in loss that is not worth a round

# Rounds

MOST_ROUNDS, LEAST_THRESHOLD = 300, 1e-3  # these end a fit that has no noise to stop it
# Classes that separate would grow ever surer. But rows without an error do not show that errors
# are much rarer than one in so many rows, so the fit ends when it expects this many among them.
FEWEST_ERRORS = 0.5
# The threshold's factor for a round, and the level above which it applies. It falls slowly
# near the noise, where the order of the steps matters. A fit that gets below the noise has fine
# detail, and its terms need many turns to share that out.
DECAYS = ((0.3, 100.0), (0.5, 15.0), (0.7, 1.0), (0.85, 0.03), (0.6, 0.0))
# Where the terms leave less than this share of the squared gradients, as when classes separate,
# much of the error comes from the order of the steps. The pace of the rounds then falls in
# proportion, but no lower than this. It is as slow with several outputs, which feel each other only
# between rounds, and with few rows for each column, where the right stop is easily passed.
WELL_EXPLAINED, SLOWEST_PACE = 0.1, 0.45
NEAR_NOISE = 30.0  # above this threshold, no step is chance, and nothing need stop the fit
# A term whose last gain was under this share of the threshold sits out this many rounds, which
# saves passes over the rows.
RESTING_BELOW, REST = 0.95, 5
# Stop after a few rounds without a new best if the loss has clearly risen, or after more if not.
SHORT_PATIENCE, LONG_PATIENCE, CLEAR_CHANGE = 2, 3, 5.0
# A term whose steps fail on the held-out rows by this many standard errors has its own threshold
# raised. Rough shapes can then go on to fine detail without the smooth ones following the noise.
FAILING, SETBACK = -0.5, 1.5
# Below this summed hessian, a failure rests on few rows, and counts for less. Shapes that are set
# back by chance leave their work to false pairs.
SCANT_INFORMATION = 1000.0
# With less than this for each term, setbacks would favour those that fit the held-out noise.
INFORMATION_PER_TERM = 10.0
SHAPE_TIME, RANKING_TIME = 0.6, 0.5  # of what is left of a time limit, so that pairs get a turn
# With many classes, rows whose hessian is under this much noise are sampled, which adds at most
# about that share to the noise. It pays on this many rows, if no more than this share is left.
FOCUS_FLOOR, FOCUS_ROWS, FOCUS_SHARE = 0.2, 2_000, 1 / 3

# Steps

SHAPE_BUDGET, PAIR_BUDGET = 6.0, 4.0  # a visit's most steps, times the learning rate
SHAPE_RIDGE_ROWS, PAIR_RIDGE_ROWS = 2.0, 5.0  # a leaf of few rows moves less
# Each round adds this share of the plain mean of all stumps, which does the work of random cuts.
# It moves every shape, with or without signal. With few rows for each column it would fit noise
# before the strong columns have had their turn, so it is weakened.
SMOOTHING, SMOOTHING_ROWS_PER_COLUMN = 0.33, 5
LEAST_SMOOTHING = 0.05  # a weaker share is saved up, as it costs a visit to every shape
SMOOTHING_FADES_ABOVE = 20.0  # above this threshold, the strong terms' own steps go first
SMOOTHING_RIDGE_ROWS = 150.0  # a level has no neighbours to lean on, so a thin one moves less
# Most effects mainly rise or fall, so the same share of a step goes along a straight line. In a
# table of this many rows, it is half as long.
TREND_RIDGE_ROWS = 150.0
# A step blends all stumps; one with this share less gain than the best weighs e times less. The
# blend is a ramp where the truth is smooth and the gains are alike, and stays sharp at a jump.
SOFTNESS = 0.12
FAINTEST = 1 - 5 * SOFTNESS  # of the best gain: a pair's cut below it would weigh under a hundredth
# Where the best stump beats that blend by this much, the jump is real. The stumps are then
# weighted by their likelihoods, and the step is longer, since what is left of the jump would be
# too small to tell from a ramp.
JUMP_GAIN, JUMP_STRIDE = 4.0, 4.0
# One value of an ordered column steps alone only on this much gain. Among a few hundred values,
# chance seldom reaches it. In fewer rows than this, it would be an outlier.
SPIKE_GAIN, SPIKE_ROWS = 22.0, 8.0
# Down to this gain, levels meet the threshold together. A pair steps on many levels at once, and
# would otherwise get to their main effects first. With a lower bar, they would take the effects
# of the numeric columns that they resemble.
LEVEL_GAIN, MOST_SHARING_LEVELS = 10.0, 6
# A pair has more cuts to choose from, so more gain by chance, and must not take over the shapes'
# work. Its step is held back more and costs more, so it is longer.
PAIR_HURDLE, PAIR_RATE = 2.0, 2.5

# Choosing pairs

MOST_RANKED_COLUMNS = 300  # all pairs are ranked, so the cost grows with the square of this
LEAST_STRENGTH = 3.0  # in negligible changes of the loss, which in a large table exceed the noise
# A pair must stand clear of chance, unless both of its shapes have this much held-out support.
# By chance, the strongest pair gains about this, this for each output, and twice the logarithm of
# the number of pairs.
LIVE_SUPPORT, CHANCE, CHANCE_PER_OUTPUT = 2.5, 10.0, 6.0
# Cells along each side. Only the first few pairs, and those this many times stronger than noise,
# have signal enough for a fine grid, whose time and space grow with the square. The finest is for
# the first pair alone, such as a map.
COARSE_CELLS, FINE_CELLS, FINEST_CELLS = 24, 62, 126
ALWAYS_FINE, FINE_STRENGTH, FINEST_STRENGTH = 5, 25.0, 150.0
FEW_LEVELS = 6  # these can leak next to nothing through their order in a pair
# Of more levels, the rare share a cell. Rare is under this share of the rows, but with these
# bounds: in a small table, every level would be under the upper one.
RARE_SHARE, RARE_ROWS = 0.02, (10, 30)
LEAST_PAIR_GAIN = 7.5  # that ranked pairs must bring together, which chance very seldom does
MASKING = 0.33  # pairs that leave this share of the noise may have hidden others, so rank again

# Triples

# A triple is read as a few heat maps, so its shortest side has at most this many cells. The whole
# grid has one for so many rows, within these bounds.
PANELS, ROWS_PER_TRIPLE_CELL, TRIPLE_CELLS = 8, 5, (64, 1152)
CLEAR_JUMP = 3.0  # times a shape's usual step, and a cell's error: a triple is cut there
TRIPLE_HURDLE = 3.0  # as a pair's, for yet more cuts and values

# Pruning and shrinking

HARMLESS = 3.0  # a rise in the loss that may be chance
HARMLESS_SHARE = 0.01  # of the loss itself, which is only a few units of noise if classes separate
# The smallest pairs go, as long as they hold at most these shares of all pairs' size and worth,
# and are worth at most this much for each row.
SPARE_SIZE, SPARE_WORTH, SPARE_PER_ROW = 0.1, 0.01, 0.002
CLEAR_LOSS = 0.02  # if pruning still costs this share of the loss, the pairs left start again
# A shape grows from flat to whole between these standard errors of held-out support. Most noise
# stays under the first. Where many weak shapes matter together, the lower pair applies.
PROVEN, PLAUSIBLE = (1.0, 3.0), (0.0, 0.5)
# Levels' effects may be far from normal, as when a few stand out from a flat rest. Held-out rows
# then shorten the step to their credibility estimates, against this much trust in it.
TRUST = 4.0
# How far a term's best multiple is expected to be from one, and the furthest that it is moved.
RESCALING, MOST_RESCALING = 0.3, 0.5
RESCALING_TURNS, CONVERGED = 3, 0.25  # at most, or until one changes the loss by this little
# With less summed hessian than this, too few held-out rows are wrong to show overconfidence.
RESCALING_INFORMATION = 20.0

# Merging bins

# The mean square by which all merges together may move the scores, as a share of the noise. That
# would be 0.15% of the root mean squared error if all detail were true, and is less of other
# losses. Log-odds and logarithms move no more than at a noise of one, however rare the events.
MERGING_BUDGET = 0.003
# The most that a saved bin may cost: neighbours that differ by a third of their standard error.
HIGHEST_PRICE = 0.1
MERGING_PASSES, PRICE_RISE = 36, 1.5  # small rises, so that the most alike join first
# However light they are, neighbours stay apart if they differ by more than the term's height over
# this, so a curve stays smooth and keeps its tails. The eye tells fewer colours apart than heights.
SHAPE_STEPS, PAIR_STEPS = 64, 12
INVISIBLE = 0.3  # of the error of a mean of all rows: a step this small is lost in any error band
