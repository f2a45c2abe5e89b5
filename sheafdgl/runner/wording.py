"""Words that progress notes share."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def device_note(kind: str) -> str:
    """What `--device auto` found."""
    return "Running on " + ("the CPU: no GPU was found." if kind == "cpu" else "a GPU.")
