"""What a column's name says of its use. Each is compared with `key(name)`, and lists come best first."""

import re

from somwatch.recordings.patterns import key

TAG_NAMES = (
    "tag", "tagname", "tagpath", "varname", "field", "variable", "sensor", "sensorid", "signal", "point",
    "pointname", "metric", "parameter", "channel", "item", "name", "tagid", "nodeid", "measurement",
    "entityid", "pointid", "sensorname", "signalname", "objectname", "datapoint", "topic",
)  # fmt: skip
VALUE = (
    r"(?:var|float|int|double|numeric|real|tag|sensor|present)?value|val|reading|(?:mess)?wert|valeur|valor"
)
# These say no more than `value` does of what was measured, but may also stand beside sensors.
STATISTICS = (
    "avg", "average", "mean", "mittelwert", "state", "pv", "result", "data", "last", "sum", "min", "minimum",
    "max", "maximum", "std", "stddev", "count",
)  # fmt: skip
QUALITY = (
    r"(?:opc)?quality(?:code)?|dataintegrity|validity|(?:opcuaattr)?statuscode|status|(?:is)?good"
    r"|qualit(?:é|à|ät|aet)|qualidade|calidad|kwaliteit|güte"
)
UNIT = r"units?|uom|engunits?|einheit|unit[éà]|unidade?|eenheid|unitofmeasure(?:ment)?"
REMARKS = r"comments?|remarks?|notes?|annotations?|kommentar|bemerkung(?:en)?"
ROW_NUMBER = r"|no|nr|number|row|index|idx|id|record|recordid|rowid|scan|sample"

_KINDS = "pump|motor|fan|compressor|chiller|boiler|inverter|meter|logger|line|well"
_MACHINE = (
    r"(?:asset|machine|equipment|device|unit|turbine|wtg|engine|host|station|vehicle|maschine|anlage|gerät)"
    r"(?:id|name|no|nr|num|number|tag|code)?|serial(?:no|number)?"
    rf"|(?:{_KINDS})(?:id|name|no|nr|number)"
)
_TRUTH = (
    r"(?:is|has|machine)?(?:anomal(?:y|ous|ie)|fault[y]?|failure|failed|attack|att|outlier|abnormal|broken"
    r"|defect|changepoint|diagnosis|label|class|target|(?:ground)?truth|y|störung)"
    r"(?:flag|label|class|code|number|type|id|indicator)?|.*groundtruth|normalattack"
)
_STATES = "mode|state|status|position|pos|speed|stage|step|phase|direction|command|cmd|modus|état|estado|modo"
_BOOKKEEPING = (
    "operator|user|technician|supervisor|crew|team|shift|batch|lot|order|job|campaign|product|recipe|grade"
    "|customer|supplier|weekday|day|month|season|bediener|schicht|auftrag"
)
_EDGES = {
    "start": r"start|begin|onset|début|debut|in[ií]cio|inizio|anfang|\b(?:from|von|desde|since|raised"
    r"|occurred|came|kommt|on|in|down|failed|activ\w*|opened|set)\b",
    "end": r"\bend|ende?\b|finish|clear|resolv|complet|restor|\b(?:to|bis|until|till|stop|stopped|fin|closed"
    r"|reset|went|geht|off|out|up|return\w*|rtn|(?:de|in)activ\w*|fixed|repaired|hasta|fim|fine|einde?)\b",
}


def words(name: str) -> str:
    """A name in lower case, with blanks between its words, as in `time on` for TimeOn."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def edge(name: str) -> str | None:
    """`start` or `end`, if the name of a column of times says which of a period it is."""
    return next((which for which in ("end", "start") if re.search(_EDGES[which], words(name))), None)


def names_machines(name: str) -> bool:
    return bool(re.fullmatch(_MACHINE, key(name)))


def is_kind_of_machine(name: str) -> bool:
    """Whether a column may name machines, or else say whether one runs."""
    return bool(re.fullmatch(_KINDS, key(name)))


def identifies(name: str) -> bool:
    """Whether whole numbers under this name are names, and not measurements."""
    numbered = re.search(r"\b(?:id|no|nr|number|index|address|register|key)$", words(name))
    return bool(numbered) or names_machines(name) or key(name) in TAG_NAMES


def names_modes(name: str) -> bool:
    """Whether a column says how or when one machine runs, so that it tells no series apart."""
    return bool(re.search(r"\b(?:mode|shift|betriebsart|schicht)$", words(name)))


def names_states(name: str) -> bool:
    """Whether a name says that its words are the states of a machine."""
    return bool(re.search(rf"(?:\b(?:{_STATES})|zustand|betriebsart|stellung)(?: name| text)?$", words(name)))


def keeps_books(name: str) -> bool:
    """Whether a column says who worked, when or on what. Any day may bring it a new word."""
    return bool(re.search(rf"\b(?:{_BOOKKEEPING})(?: (?:name|id|no|nr|number|code))?$", words(name)))


def is_anonymous(name: str) -> bool:
    """Whether a column's name leaves open what was measured."""
    return bool(re.fullmatch(rf"{VALUE}|column[0-9]+", key(name))) or key(name) in STATISTICS


def marks_faults(name: str, or_states: bool = False) -> bool:
    """Whether a name is usual for the answers that a model should find, or else for a machine's state."""
    general = or_states and re.fullmatch(
        "(?:machine)?(?:state|status|condition|health)|event|zustand", key(name)
    )
    return bool(general or re.fullmatch(_TRUTH, key(name)))
