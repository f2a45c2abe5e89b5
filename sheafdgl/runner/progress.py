"""How a study tells what it is doing."""


class Progress:
    """It tells nobody. The command line's kind writes to the screen."""

    def say(self, message: str) -> None:
        """A line that is worth keeping."""

    def show(self, share: float, label: str) -> None:
        """How much is done, and what is being done."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def device_note(kind: str) -> str:
    """What `--device auto` found."""
    return "Running on " + ("the CPU: no GPU was found." if kind == "cpu" else "a GPU.")
