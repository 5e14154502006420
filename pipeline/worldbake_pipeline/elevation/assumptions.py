"""The assumptions made in reading and baking an elevation file, as reported to the user."""

from dataclasses import dataclass, field

# Shares of the map below this are not reported.
NEGLIGIBLE = 0.001


@dataclass
class Assumptions:
    """Messages for the user, each naming the option that overrides it. Doubtful guesses are warnings."""

    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, line: str, *, warning: bool = False) -> None:
        line, lines = line[0].upper() + line[1:], self.warnings if warning else self.assumptions
        if line not in lines:
            lines.append(line)


def percent(part: float) -> str:
    """Format a share from 0 to 1 as a percentage. Only exactly 0 gives 0%."""
    return "under 0.1%" if 0 < part < NEGLIGIBLE else f"{part:.1%}" if 0 < part < 0.095 else f"{part:.0%}"
