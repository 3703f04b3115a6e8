"""Numbers in messages."""


def counted(count: int, noun: str) -> str:
    """`1 pod`, or `2 pods`."""
    return f"{count} {noun}{'s' * (count != 1)}"
