"""Text from a cluster stays text in Markdown."""

import re


def escaped(text: str) -> str:
    """A failure's message must not become a link, an image or a table cell of its own."""
    return re.sub(r"([\\`*_\[\]<>|~#&!@$])", r"\\\1", text).replace("://", ":\\/\\/")
