"""What decoding remembers of an asset from one entry to the next. It is saved with the asset's state."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from somwatch.values import QualityCode


@dataclass(slots=True)
class Intake:
    """The vector being assembled from its tags, and its last frame. Times are the readings', in seconds."""

    latest: dict[str, tuple[float, float]] = field(default_factory=dict)  # value and time, by sensor
    fresh: set[str] = field(default_factory=set)  # sensors heard since the last vector
    opened: float = 0.0
    newest: float = 0.0
    packed_id: bytes = b""
    opc_da: bool = False  # it has sent one of OPC DA's good codes, so by 0 it means bad

    def accepts(self, qualities: Sequence[QualityCode]) -> bool:
        """Whether a reading with these qualities is good. Learns from them which codes the source uses."""
        good = True
        for code in qualities:
            self.opc_da |= code.shows_opc_da
            good &= code.is_good(self.opc_da)
        return good
