"""The substrates of microbial electrolysis, and the most hydrogen that each can give."""

from typing import NamedTuple


class Substrate(NamedTuple):
    name: str
    carbon: int
    hydrogen: int
    oxygen: int
    other_names: tuple[str, ...] = ()

    @property
    def limit_mol_per_mol(self) -> float:
        """From CcHhOo + (2c - o) H2O -> c CO2 + (2c + h/2 - o) H2."""
        return 2 * self.carbon + self.hydrogen / 2 - self.oxygen


SUBSTRATES = (
    Substrate("acetate", 2, 4, 2, ("acetic acid", "sodium acetate")),
    Substrate("propionic acid", 3, 6, 2, ("propionate", "sodium propionate")),
    Substrate("butyric acid", 4, 8, 2, ("butyrate", "sodium butyrate")),
    Substrate("lactic acid", 3, 6, 3, ("lactate", "sodium lactate")),
    Substrate("glycerol", 3, 8, 3, ("glycerin", "glycerine")),
    Substrate("valeric acid", 5, 10, 2, ("valerate", "sodium valerate")),
    Substrate("cellulose", 6, 10, 5),  # per glucose unit
    Substrate("glucose", 6, 12, 6, ("d-glucose", "dextrose")),
)
"""In the order of the paper's codes, 1 to 8."""

SUBSTRATE_BY_NAME = {
    name: substrate
    for code, substrate in enumerate(SUBSTRATES, 1)
    for name in (substrate.name, *substrate.other_names, str(code))
}
