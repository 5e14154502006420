"""What was assumed in reading a file and in baking it."""

from dataclasses import dataclass, field

# A share that is too small to be worth a line of its own.
NEGLIGIBLE = 0.001


@dataclass
class Assumptions:
    """Lines for the user, each naming the option that overrules it. A warning is a guess that may well be wrong."""

    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, line: str, *, warning: bool = False) -> None:
        line, lines = line[0].upper() + line[1:], self.warnings if warning else self.assumptions
        if line not in lines:
            lines.append(line)


def percent(part: float) -> str:
    """A share from 0 to 1 as a percentage, which is 0% only for nothing at all."""
    return "under 0.1%" if 0 < part < NEGLIGIBLE else f"{part:.1%}" if 0 < part < 0.095 else f"{part:.0%}"
