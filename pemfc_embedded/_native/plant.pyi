from pemfc_embedded.models.base import Float64

STATE_SIZE: int

def advance(
    design: dict[str, float], state: Float64, commands: Float64, period_s: float, states: Float64
) -> None: ...
