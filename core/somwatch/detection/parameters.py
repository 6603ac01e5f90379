"""Every tuning constant of the detector, with its unit and its reason. docs/method.md has the method.

A row is one reading at the model's sampling period, and a deviation is one standard deviation.
"""

# Timing

GAP_PERIODS = 10  # a longer step begins a new run,
GAP_LONG_STEPS = 3  # unless it is within this many times the history's 90th percentile of steps
APART = 0.25  # of that gap: after a longer step, a row is judged without the ones before it
GRACE_PERIODS = 10  # after a start, by default
UNSURE_STOP_ROWS = 10  # for which `stopped` is believed while the run condition's sensors are missing
SET_BACK_ROWS = 3  # this many late readings in order mean that the clock was set back
# Level k marks every MARK_THINNING**k-th reading, so the last level reaches back two million.
MARK_LEVELS, MARKS_PER_LEVEL, MARK_THINNING = 6, 64, 8
BURST_S = 0.05  # readings closer than this are a backlog being sent, and their times say nothing
FULL_STEP = 0.95  # of the period, so that a clock's jitter loses no step

# Sensor health

MISSING_ROWS = 10  # without a value before a sensor has failed,
MISSING_GAPS = 3  # or this many times its usual gap,
LONGEST_OUTAGE = 100  # but no more rows than this, unless it is logged less often than the rest
FROZEN_ROWS = 20  # on one value before a sensor has failed,
FROZEN_HOLDS = 5  # or this many times its longest hold in the history
LIVELY_REPEATS = 0.05  # a sensor with a smaller share of repeats is left out from its first
RECOVERY_ROWS = 10  # good values before a failed sensor's alarm clears
STANDSTILL_ROWS = 30  # for which most sensors stand still before that alone is abnormal
WILD_RANGES = 100  # a leap of this many normal ranges,
WILD_SIZES = 3  # and of this many times the sensor's size, is no measurement,
RUNAWAY = 10  # if it also lands this many times further from the centre than the last value
CONSTANT_TOLERANCE = 1e-4  # of a constant's size, since the live feed may round it differently
SWITCH_DEVIATIONS = 20  # that a taught fault's move counts as, for a sensor that is otherwise constant
FINEST_ROUNDING = 0.03  # deviations; finer rounding does not matter
COARSEST_ROUNDING = 10.0  # deviations; a value rounder than this is round by chance
ROUNDING_PROOF = 6  # new values on a coarse grid before it is believed, once a finer one was seen
ROUNDED_HOLD = 200  # times longer that a value repeats, for each deviation of rounding error

# Normal operation

LAGS = 2  # rows from which the next is predicted
RIDGE = 1.5  # rows of prior evidence, per sensor, that the past predicts nothing
RESIDUAL_FLOOR = 0.02  # share of each innovation's variance that no other sensor may explain
NOISE_FLOOR = 0.04  # deviations; no relation between sensors is trusted more finely
ENOUGH_SAMPLES = 60  # independent samples of a sensor's level, below which it counts as wandering
WANDER = 27.0  # deviations of unseen wander, for a level that was sampled only once
BLOCKS = 6  # of time, each judged by a fit that did not see it
STANDS_OUT = 0.8  # of its Shewhart limit: how far a further sensor must be off to be blamed too
TAUGHT_NORMAL_SHARE = 0.1  # of the history, at least, that an episode taught as normal counts for

T_DEGREES = 5
UNIT_SHRINKAGE = 3.0
MAP_ROWS = 20_000
UNIT_ROWS = 30
MAP_CELLS = 200_000
MAP_SHAPES = ((2,), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6))
MAP_GAIN = 0.01
MAP_RADIUS = 0.3
EM_STEPS = 15
BULK = 0.9
TAIL = 0.002
TAIL_WEIGHT = 0.8
UNSEEN_WANDER = 3.25
STU_UNSEEN = 0.3
MANY_SENSORS = 0.08
LEAST_CHANGE = 0.05
WANDER_RIDGE = 0.02
WANDER_OWN = 0.5
EXTRAPOLATION = 1.0
UNFAMILIAR = 1.5
WRONG_UNIT_RANGES = 2
UPSET_SEGMENTS = 24
UPSET_SPAN = 8
UPSET_PEAKS = 0.7
UPSET_EXCESS = 2.5
SAME_MODE = 0.25
ENVELOPE_MARGIN = 1.7
ENVELOPE_SHARE = 0.25
BEYOND_DOUBT = 0.02
LOOSE_FIT = 2
FLEET_RMS = 2.5
EVIDENCE_BLOCKS = 60
SPANS_SEEN = 16
PLAIN_SCORE = 1.8
EMPTYING = 0.8
EVIDENCE_BASELINE = 256
FALLING = 0.95
LEAST_SIGN = 5.0
FAINT_SCORE = 1
PLAIN_EVIDENCE = 2.5
UPSET_ROUNDS = 3
MOST_UPSET = 0.15
EVIDENCE_ROWS = 60
FAINT = 0.9
EVIDENCE_SPANS = (8, 32, 128)
FAULT_BLOCKS = 3
EVIDENCE_GAIN = 0.03
BORNE_OUT = 0.6
FAULT_VARIATION = 0.3
EVIDENCE_SHRINKAGE = 0.05
EVIDENCE_ALLOWANCE = 3
EVIDENCE_WIDTH = 3.5
EV_WHITE = 2
LEAST_EVIDENCE = 0.5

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
# Held-out deviations from a chart's centre to its limit.
CHART_WIDTHS = {
    "STUDENTIZED": 3.9,
    "RESIDUAL": 6.5,
    "LEVEL": 6.5,
    "SQUARE": 6.0,
    "CLIPPED_SQUARE": 7.0,
    "T2": 6.0,
}
SHEWHART_WIDTH = 4.5  # the same for one reading's residual
SHEWHART_MARGIN = 1.2  # times that, at which one reading is abnormal whatever came before
CHART_ALLOWANCES = {"STUDENTIZED": 5, "RESIDUAL": 3, "LEVEL": 3, "SQUARE": 9, "CLIPPED_SQUARE": 9, "T2": 9}
ONE_BLOCK = 1.5  # a block whose extremes are this many times those of every other sets no limit
SPIKE = 3.0  # limits; one reading adds no more to a clipped square
WINDUP = 2.0  # limits; a chart remembers no more, so the score falls soon after a fault ends
TIE_BREAK = 0.05  # of its share of a limit that each deviation of level adds to a sensor's blame,
TIE_BREAK_DEVIATIONS = 6  # up to this many
BLAME_DEADBAND = 2  # and the sensor that was last blamed counts as this many further off
TAUGHT_NORMAL_MARGIN = 1.25  # times what an episode taught as normal reached, to which limits widen

# Diagnosis

# Rows: of the features' means and variances, the map's vote, a candidate's fit, a drift's progress, and
# the position by which its path is recognised.
SPANS = {"feature_mean": 8, "feature_variance": 48, "vote": 24, "fit": 24, "progress": 12, "path": 48}
OLDEST = 1000  # rows at which an age stops counting; it is past every span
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
NORMAL_UNITS = 0.2  # share of the map's rows that are normal, at least
NEARNESS_VOTES = 2  # rows that nearness counts as in a unit's vote
MILD_SHARE = 0.1  # of normal rows in a fault's Gaussian, so that it also explains a milder case
FIT_LIMITS = (10.0, 20.0)  # squared deviations: the least and most that a fault's limit may be
YOUNG_FIT = 2  # that limit widens by this over the rows tested
CANDIDATES = 3  # faults that are tested at a time
VOTE_WEIGHT = 4.0  # of the map's log vote, against the log likelihood of one reading
DECISIVE_VOTE = 0.9  # a confirmed fault with this share of the vote is tested alone, which is quicker
LEAST_VOTE = 0.1  # a fault needs this share of the vote to be named
MOST_UNEXPLAINED = 0.7  # of the squared residual under normal operation, that a fault may leave
NEARLY_ALL_EXPLAINED = 0.07  # leaving this share or less is enough, however large the rest
CONFIRMING_ROWS = 20  # after these, a fault may grow beyond what was taught and keep its name: up to
GROWTH = 5.0  # times its recent squared residual,
GROWN_UNEXPLAINED = 0.3  # and while it leaves no more than this share

# Prognosis

TREND_BLOCKS = 40
BLOCK_ROWS = 4
SIGNIFICANT = 3.0
REPAIR = 0.1
LEAST_RISE = 0.01
STRAIGHT_BEND = 0.2
USUAL_BEND = 3.0
STRAIGHT_SHARE = 0.7
FLEET = 5
STALLED = 0.4
STALL_DEVIATIONS = 4.0
SUDDEN_ROWS = 24
MISFIT_LIKENESS = 1.2
LEAST_FORECAST_SPREAD = 0.1
LATE_ONSET = 0.05
ONSET_AT = 0.9
ONSET_SD = 0.15
ONSET_PRIOR = 20.0
LEAD_UP_RISES = 0.4, 1.5
WANDER_ROWS = 24
LEAST_WANDER = 0.002
END_SPREAD = 0.015
BEND_SPREAD = 0.7
DURATION_SPREAD = 0.4
PATH_SHRINKAGE = 0.02
CONDITION_SPREAD = 3.0
OWN_VARIATION = 0.01
CLEAREST_NOISE = 0.15
STEADY = 0.4
DISTINCT_ONSET = 10
PATH_ALLOWANCE = 8
PATH_DEADBAND = 0.5
FLEET_DEVIATIONS = 3.5
CLEARLY_ALONG = 6.0
ASTRAY = 0.2
CONE_MARGIN = 2
WEAR_ASTRAY = 2
CLEAR_RISE = 3.5
WIDEST_FORECAST = 0.7
FORECAST_LASTS = 0.03
PATIENCE_ROWS = 20
RECOVERED = 0.6
NEARLY_THERE = 0.8
RANGE_DEVIATIONS = 1.645
BASELINE_SPAN = 32
LASTING_WANDER = 0.3
BASELINE_STEPS = 5
FLEET_ROWS = 400
FLEET_SAMPLE = 50
FLEET_MARGIN = 1.5
USUAL_OFFSET = 0.3
BASELINE_ALLOWANCE = 128
FIRST_ROWS = 12
PROVING_ROWS = 300
PLAINLY_OFF = 2.5
LASTING_ROWS = 300

# Delays

ALARM_MARGIN = 1.1  # the score that counts toward an alarm;
SHORT_HISTORY_MARGIN = 4, 0.5  # plus the first over the root of the history's rows, up to the second
OUTLIER_DELAY_ROWS = 2  # past a Shewhart limit that raise an alarm,
ON_DELAY_ROWS = 25  # as do this many that are not, or that only drift; one spike can do neither
ON_DELAY_DECAY = 0.8  # share of the delay so far that outlasts a calm row
DEADBAND_SCORE = 0.9
OFF_DELAY_ROWS = 20
RENAMING_ROWS = 10  # before a standing alarm changes its name
SHARPENING_ROWS = 2  # before an unknown one takes a name, or a drift becomes its fault
BLIND_ROWS = 5  # with no usable sensor that raise `no_data`
