"""Every tuning constant of the detector, with its unit and its reason. docs/method.md has the method.

A row is one reading at the model's sampling period, and a deviation is one standard deviation.
"""

# Timing

GAP_PERIODS = 10  # a longer step begins a new run,
GAP_LONG_STEPS = 3  # unless it is within this many times the history's 90th percentile, or the feed's median
APART = 0.25  # of that gap: after a longer step, a row is judged without the ones before it
GRACE_PERIODS = 10  # after a start, by default,
GRACE_SHARE = 0.25  # but no more than this share of the usual run, or a machine that cycles would go unjudged
UNSURE_STOP_ROWS = 10  # for which `stopped` is believed while the run condition's sensors are missing
SET_BACK_ROWS = 100  # past readings in order, with no live one, before they can be a clock that was set back
SET_BACK_S = 86_400  # that they must span if they contradict nothing, since a back-fill looks the same
LONGEST_GAP_S = 14 * 86_400  # in an asset's readings that is taken for an outage, and not for a wrong date
SAME_EVENT_ROWS = 30  # a past alarm this near an announced one is that event: delays move an alarm's ends
EVENTS_KEPT = 32  # periods in alarm that an asset remembers for that
# Level k marks every MARK_THINNING**k-th reading, so the last level reaches back two million.
MARK_LEVELS, MARKS_PER_LEVEL, MARK_THINNING = 6, 64, 8
BURST_S = 0.05  # readings closer than this are a backlog being sent, and their times say nothing
EARLY = 2 / 3  # of the period: after a shorter step, the next reading will be nearer to the period's end

# Sensor health

MISSING_ROWS = 10  # without a value before a sensor has failed,
MISSING_GAPS = 3  # or this many times its usual gap,
LONGEST_OUTAGE = 100  # but no more rows than this, unless it is logged less often than the rest
FROZEN_ROWS = 20  # on one value before a sensor has failed,
FROZEN_HOLDS = 5  # or this many times its longest hold in the history
HABIT = 5  # gaps or long holds in the history make a habit; fewer are outages
LIVELY_REPEATS = 0.05  # a sensor with a smaller share of repeats is left out from its first
RECOVERY_ROWS = 10  # good values before a failed sensor's alarm clears
MOST_SENSORS = 2 / 3  # a larger share that stands still is a trip; one that is lost leaves an asset unwatched
CHANCE_HOLD = 3  # rows; a shorter hold may be chance, and does not make a trip of sensors that froze earlier
QUIET_ROWS = 10  # with no change at all are a standstill, even in a feed whose values often repeat
STANDSTILL_ROWS = 30  # of a standstill before that alone is abnormal or, if nothing moves, a dead feed
WILD_RANGES = 100  # a leap of this many normal ranges,
WILD_SIZES = 3  # and of this many times the sensor's size, is no measurement,
RUNAWAY = 10  # if it also lands this many times further from the centre than the last value
WRONG_UNIT_MATCH = 0.25  # of its range, and of its size: how near its last value a converted one must be
WRONG_UNIT_RANGES = 2  # outside its range that a value must lie to be tried by a factor, or at first
CONSTANT_TOLERANCE = 1e-4  # of a constant's size, since the live feed may round it differently
SWITCH_DEVIATIONS = 20  # that a taught fault's move counts as, for a sensor that is otherwise constant
FINEST_ROUNDING = 0.03  # deviations; finer rounding does not matter
COARSEST_ROUNDING = 10.0  # deviations; a value rounder than this is round by chance
ROUNDING_PROOF = 6  # new values on a coarse grid before it is believed, once a finer one was seen
NEW_FEED = 4  # times longer that a value may stay while a new feed shows if it rounds or has a deadband
ROUNDED_HOLD = 200  # times longer that a value repeats, for each deviation of rounding error,
DEADBAND_HOLD = 2000  # and of deadband, in whose middle a value starts and can rest while the load does
DEADBAND_FALL, DEADBAND_RISE = 1.25, 1.05  # the most by which one move can change a sensor's deadband
DEADBAND_PROOF = 3  # moves after a hold that show a sensor's deadband,
UNHELD_MOVE = 0.25  # less this for each other move, so that chance repeats never add up,
MOST_RESUMED = 8  # and counted up to this, so that a deadband that is switched off is forgotten
DEADBAND_WITNESSES = 2  # such sensors show that the feed has one, since a single one may be failing,
WITNESS_SHARE = 0.125  # and at least this share of the lively ones, since a few may rest during a fault
DEADBAND_MARGIN = 2  # times theirs that is allowed to the others, since it may be a share of each one's span
WIDEST_DEADBAND = 0.02  # of a value; a witness that reads near zero would suggest any width
DOUBTED = 1.5  # deviations outside its deadband at which the other sensors cast doubt on a held value,
BEST_EXCUSE = 0.8  # if that is at least this share of the furthest that any sensor is off

# Normal operation: relations

AT_REST = 0.05  # of a sensor's 95th percentile: a smaller value is as good as zero,
RESTING_SENSORS = 0.25  # and a larger share of sensors that are so at once is a stop
LAGS = 2  # rows from which the next is predicted
LOST_ROWS = 10  # for which a missing value is imputed from the past too; by then that has little to say
MOST_LOST = 0.25  # share of the sensors; with more missing for longer, the past predicts too badly to use
RIDGE = 1.5  # rows of prior evidence, per sensor, that the past predicts nothing
RESIDUAL_FLOOR = 0.02  # share of each innovation's variance that no other sensor may explain
NOISE_FLOOR = 0.04  # deviations; no relation between sensors is trusted more finely
ENOUGH_SAMPLES = 60  # independent samples of a sensor's level, below which it counts as wandering
WANDER = 27.0  # deviations of unseen wander, for a level that was sampled only once
WANDER_OWN = 0.5  # power of the share that no other sensor explains, by which that wander shrinks
WANDER_RIDGE = 0.02  # variance added in finding that share, so that near-copies do not explain all
BLOCKS = 6  # of time, each judged by a fit that did not see it
TAUGHT_NORMAL_SHARE = 0.1  # of the history, at least, that an episode taught as normal counts for

# Normal operation: the map of local models

MAP_SHAPES = ((2,), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6))  # tried in turn, after one unit
MAP_GAIN = 0.01  # held-out log likelihood, per sensor, that a larger map must add
UNIT_ROWS = 30  # per sensor, that the history must have for each unit
MAP_CELLS = 200_000  # units times sensors squared, which bounds the cost of a reading
MAP_ROWS = 20_000  # that the map is trained on, which bounds the cost of training
MAP_RADIUS = 0.3  # units, at the end of training: small, since each unit must fit its own readings
EM_STEPS = 15  # that turn round cells into ones that follow the plant's curves
UNIT_SHRINKAGE = 3.0  # rows per sensor of the pooled covariance in each unit's own
T_DEGREES = 5  # of freedom in weighing units; heavy tails keep one bad sensor from choosing a far unit
RULED_OUT = 0.01  # of the best unit's weight: a sensor's own value cannot choose a taught unit with less
OTHER_MODE = 3.0  # deviations from a sensor's value at which a unit gives way to one that fits it
EXTRAPOLATION = 1.0  # limits widen by (1 + this * r)², where conditions are r deviations outside their range
UNFAMILIAR = 1.5  # the widening from which an asset is shown to be in unfamiliar conditions

# Normal operation: upsets in the history

UPSET_SEGMENTS = 24  # of time, each judged by local models that saw neither it nor its neighbours
UPSET_SPAN = 8  # rows of the EWMA of a residual's size, and the fewest that make an upset
UPSET_PEAKS = 0.7  # the quantile of the segments' peaks that is usual, so that several upsets hide none
UPSET_EXCESS = 2.5  # times that peak, which an upset passes
SAME_MODE = 0.25  # overlap of the units before and after; with less, it was a change of mode
UPSET_ROUNDS = 3  # fits, since a large upset hides the smaller
BRIEF_TWIN = 0.5  # of a segment: one other stretch as short as this does not make a state normal
CLOSE_VISIT = 0.14  # of a stretch's squared distance from the bulk: nearer rows are visits to its mode
MOST_UPSET = 0.15  # share of a history that may be left out
SHIFT_ROWS = 32  # on each side of a step in one sensor's level, by whose means it is found,
SHIFT_SPANS = 48  # or, for a smaller one, the history over this many,
SHIFT_DEVIATIONS = 6.0  # if they differ by this many deviations of such differences
SHIFT_SHARE = 0.8  # of a sensor's slow wander that its steps must make up to be taken off

# Baselines

USUAL_OFFSET = 0.3  # deviations: the prior's scale for a sensor's offset from the fleet
BASELINE_SPAN = 32  # rows of the means by which one machine's own wander is measured
LASTING_WANDER = 0.3  # share of its variance that no longer period averages out
BASELINE_STEPS = 5  # of reweighting, by which a clear offset escapes the prior
BASELINE_ALLOWANCE = 128  # rows: a baseline of n rows widens the slow charts by the root of 1 + this / n
FLEET_ROWS, FLEET_SAMPLE = 400, 50  # rows and assets on which the fleet's offsets are tried
FLEET_EXTREME = 2.5  # times its root mean square over assets that a sensor's statistic may reach,
FLEET_EXTREME_T2 = 1.3  # and T², which varies less, since it sums over sensors
FLEET_MARGIN = 1.5  # times that, by which limits widen for an asset with no baseline
FLEET_DEVIATIONS = 3.5  # of the baselines along a fault's path that such an asset may show with no drift
FIRST_ROWS = 12  # whose mean residual tells whether an asset was off from the start
AS_AT_FIRST = 0.5  # share of that by which its residuals may since have moved
PROVING_ROWS = 300  # normal in a row, after which it was not off

# Control charts

# By Statistic: the span of each of its charts, in rows.
CHART_SPANS = {
    "RESIDUAL": (10,),
    "LEVEL": (20,),
    "SQUARE": (4,),
    "CLIPPED_SQUARE": (40,),
    "T2": (4,),
    "STUDENTIZED": (32, 128),
}
SLOWER_GAIN = 0.9  # of the slowest studentized chart's limit, that a slower one must get below to be kept
# Held-out deviations from a chart's centre to its limit.
CHART_WIDTHS = {
    "STUDENTIZED": 3.9,
    "RESIDUAL": 6.5,
    "LEVEL": 6.5,
    "SQUARE": 6.0,
    "CLIPPED_SQUARE": 7.0,
    "T2": 6.0,
}
# A limit from n independent samples widens by this over n.
CHART_ALLOWANCES = {"STUDENTIZED": 5, "RESIDUAL": 3, "LEVEL": 3, "SQUARE": 9, "CLIPPED_SQUARE": 9, "T2": 9}
SHEWHART_WIDTH = 4.5  # held-out deviations to the limit of one reading's residual
SHEWHART_MARGIN = 1.2  # times that, at which one reading is abnormal whatever came before
TAIL = 0.002  # share of held-out rows beyond the quantile from which a deviation is read
ONE_BLOCK = 1.5  # a block whose extremes are this many times those of every other sets no limit
STRANGE_BLOCK = 3  # times as far from the map as the median block is: it holds a mode that its fit lacked
UNSEEN_WANDER = 3.25  # times a sensor's unseen wander that its limits allow for,
STUDENTIZED_WANDER = 0.3  # and the share of that on the studentized charts, whose deviation holds the rest
SHEWHART_WANDER = 2.275  # the same as UNSEEN_WANDER, for one reading
BULK = 0.9  # the quantile that gives a studentized chart its deviation, so that rare weather sets no limit,
TAIL_WEIGHT = 0.8  # unless this share of the tail's is larger
MANY_SENSORS = 0.08  # power of the number of sensors by which those limits widen: each is one more chance
SPANS_SEEN = 16  # in a history of this many spans, a limit on a long average doubles
LEAST_CHANGE = 0.05  # deviations of a sensor's level; a smaller lasting change is only calibration
SPIKE = 3.0  # limits; one reading adds no more to a clipped square
WINDUP = 2.0  # limits; a chart remembers no more, so the score falls soon after a fault ends
PLAIN_SCORE = 1.8  # above this the quick charts show a fault plainly, and the slow ones store none of it
WELL_WITHIN = 0.6  # of a limit. Near a unit whose own held-out readings go further, the limit widens,
UNIT_QUANTILE = 0.98  # going by this quantile of them
LASTING_ROWS = 300  # for which a change lasts, in stating the smallest that is noticed

# Blame

TIE_BREAK = 0.05  # of its share of a limit that each deviation of level adds to a sensor's blame
BLAME_DEADBAND = 2  # deviations further off that the sensor which was last blamed counts as
STANDS_OUT = 0.8  # of its Shewhart limit: how far a further sensor must be off to be blamed too
PLAINLY_OFF = 2.5  # deviations from which one reading is called high or low; below, the chart's word is used

# Taught faults as evidence

FAINT = 0.9  # a fault with a smaller share of abnormal rows is tried for a discriminant,
EVIDENCE_ROWS = 60  # if it has this many
EVIDENCE_SPANS = (8, 32, 128)  # rows, tried in turn
BORNE_OUT = 0.6  # share of the fault's held-out rows that it must find to be kept
FAULT_BLOCKS = 3  # of time, into which those rows are divided
EVIDENCE_BLOCKS = 60  # of normal time, each given residuals by local models that did not see it
FAULT_VARIATION = 0.3  # weight of the fault's own covariance, so that what comes and goes in it counts less
EVIDENCE_SHRINKAGE = 0.05  # of the covariance toward its diagonal
EVIDENCE_NOISE = 2  # times the covariance of averaged white noise that is added: long averages are few
EVIDENCE_WIDTH = 3.5  # held-out deviations to the limit, widened as a residual's is,
LEAST_EVIDENCE = 0.5  # and at least this share of the way to the fault
PLAIN_EVIDENCE = 2.5  # as PLAIN_SCORE, for a discriminant

# Diagnosis

# Rows: of the features' means and variances, the map's vote, a candidate's fit, a drift's progress, and
# the position by which its path is recognised.
SPANS = {"feature_mean": 8, "feature_variance": 48, "vote": 24, "fit": 24, "progress": 12, "path": 48}
EPISODE_END_ROWS = 10  # normal rows that end an episode
FEATURE_KNEE = 5.0  # deviations, beyond which a feature grows like a square root
VARIANCE_OFFSET = 0.5  # keeps the logarithm of a quiet sensor's variance from swinging
VISIBLE = 0.1  # share of a fault's rows that must be abnormal for it to get a region
SETTLED = 0.4  # share of an example after which the control loops have responded
ONSET_ROWS = 3  # before they have
STRONGER = 1.5  # times its slow part that a fault's stronger variation adds
WEAKER = (0.4, 0.15)  # shares of a steady fault's offset that line its path on the map
FEATURE_SHRINKAGE = 0.3  # of the features' covariance toward its diagonal
MODE_AXES = 3  # of the map, for the modes of normal operation, beside those that tell faults apart
MODE_WEIGHT = 0.5  # of those: a fault can move the levels far, and that should not split its region
CLASS_ROWS = 800  # each fault is resampled to this many rows, so that a rare one gets its share of units
FIT_LIMITS = (10.0, 20.0)  # squared deviations: the least and most that a fault's limit may be
YOUNG_FIT = 2  # that limit widens by this over the rows tested,
LOOSE_FIT = 2  # and by this for a fault that its discriminant shows
CANDIDATES = 3  # faults that are tested at a time
VOTE_WEIGHT = 4.0  # of the map's log vote, against the log likelihood of one reading
DECISIVE_VOTE = 0.9  # a confirmed fault with this share of the vote is tested alone, which is quicker
LEAST_VOTE = 0.1  # a fault needs this share of the vote to be named
MOST_UNEXPLAINED = 0.7  # of the squared residual under normal operation, that a fault may leave
NEARLY_ALL_EXPLAINED = 0.07  # leaving this share or less is enough, however large the rest
CONFIRMING_ROWS = 20  # after these, a fault may grow beyond what was taught and keep its name,
GROWN_UNEXPLAINED = 0.3  # while it leaves no more than this share
ENVELOPE_MARGIN = 1.7  # in the logarithm of a variance: outside a fault's own by more, it is a look-alike,
ENVELOPE_SHARE = 0.25  # with this share of the fault's own range added,
BEYOND_DOUBT = 0.02  # unless it is louder, and the fault leaves no more than this share

# Paths to faults. Progress runs from 0 at normal to 1 at the fault.

PATH_SHRINKAGE = 0.02  # share of single readings' covariance in that of their averages
OWN_VARIATION = 0.01  # weight of the fault's own covariance in finding its direction
CLEAREST_NOISE = 0.15  # a fault has a path only if normal progress has a smaller deviation,
STEADY = 0.4  # and progress within the fault one smaller than this
DISTINCT_ONSET = 10  # T² per sensor from which a fault's first rows give it a second heading
CLEARLY_ALONG = 6.0  # deviations along a heading that are a drift,
PATH_ALLOWANCE = 8  # widened by this over the independent samples
ASTRAY = 0.2  # the squared tangent of the angle by which a position may miss the path,
CONE_MARGIN = 2  # plus this many times that by which the examples do
PATH_DEADBAND = 0.5  # share of those tests that keeps a drift, once it is followed
ENOUGH_LEAD_UPS = 5  # to trust their durations, and to measure wear from an asset's own start
CLEAR_RISE = 3.5  # deviations above that start that are wear,
WEAR_ASTRAY = 2  # while the position is off the path by less than this many times what chance gives
NEARLY_THERE = 0.8  # progress at which a drift with no countdown is its fault: it came suddenly
RECOVERED = 0.6  # progress below which it is a drift again

# Time to fault

TREND_BLOCKS = 40  # means of progress that an asset keeps,
BLOCK_ROWS = 4  # the latest of this many rows
WANDER_ROWS = 24  # of the means by which slow wander of progress is measured
SWAY_ROWS = 48  # for which the load's sway of a fault's size lasts
SWAY_GAIN = 4  # times the variance that the examples show, since they are short and see few loads
SIGNIFICANT = 3.0  # deviations of a rise, a fall or an overrun
LEAST_RISE = 0.01  # progress; a smaller rise is none, and no fault comes at a more exact one
REPAIR = 0.1  # a fall of progress by this much begins a new trend
SUDDEN_ROWS = 24  # a younger rise gets no forecast
STALLED = 0.4  # a trend that follows less than this share of its curve's rise has stopped,
STALL_DEVIATIONS = 4.0  # if it falls short by this many
# With no lead-ups, this share of the prior is on nearly straight curves. A bend is duration / θ.
STRAIGHT_SHARE, STRAIGHT_BEND, USUAL_BEND = 0.7, 0.2, 3.0
ONSET_AT, ONSET_SD = 0.9, 0.15  # shares of a new asset's age: wear sets out near its start,
LATE_ONSET = 0.05  # but any later onset keeps this density
ONSET_PRIOR = 20.0  # the same pull in fitting a lead-up, per length of it
LEAD_UP_RISES = 0.4, 1.5  # progress; a lead-up that rises less or more is not one
# What few lead-ups are assumed to differ by: in bend, and in the logarithm of duration.
BEND_SPREAD, DURATION_SPREAD = 0.7, 0.4
LEAST_FORECAST_SPREAD = 0.2  # of the logarithm of the time left: no real curve is quite the fitted one
WIDEST_FORECAST = 0.7  # the same; a vaguer forecast is withheld
EARLY_DEVIATIONS, LATE_DEVIATIONS = 2.0, 1.645  # to the range's ends. A fault that comes early costs more
FORECAST_LASTS = 0.03  # share of the time left for which it counts down before it is fitted again

# Delays

ALARM_MARGIN = 1.1  # the score that counts toward an alarm;
SHORT_HISTORY_MARGIN = 4, 0.5  # plus the first over the root of the history's rows, up to the second
OUTLIER_DELAY_ROWS = 2  # past a Shewhart limit that raise an alarm,
ON_DELAY_ROWS = 25  # as do this many that are not, or that only drift; one spike can do neither
FORGETTING_ROWS = 8  # other rows that undo all of those, so that a fault which only dips now and then counts
DEADBAND_SCORE = 0.9  # below which a row is calm
OFF_DELAY_ROWS = 20  # calm ones that end an alarm, or the following of a drift
RENAMING_ROWS = 10  # before a standing alarm changes its name
SHARPENING_ROWS = 2  # before an unknown one takes a name, or a drift becomes its fault
FALLING = 0.95  # of its recent mean: a lower score is a fault that ends, and keeps its name
SETTLING_ROWS = 25  # after which an alarm has settled, if no sensor has
STILL_GROWING = 1.25  # grown by this factor in them,
LONGEST_SETTLING = 100  # or else this many
MUCH_WORSE = 2.0  # times its settled size that a sensor must reach, or the alarm fall short by to recover,
TURNING_ROWS = 5  # for this many rows
LONGEST_RECOVERY = 200  # rows for which a recovering alarm keeps its name, whatever the readings look like
BLIND_ROWS = 5  # with no usable sensor that raise `no_data`
