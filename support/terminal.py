"""Results go to standard output, everything else to standard error. Neither reads markup."""

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    """One line. Control characters show as escapes, so a name can't steer the terminal or forge
    a line."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def printable_lines(message: str) -> str:
    """A message of several lines. All but the first are indented, so none reads as a new one."""
    first, *others = map(printable, message.split("\n"))
    return "\n".join([first, *(line if line.startswith("  ") else f"  {line}" for line in others)])
