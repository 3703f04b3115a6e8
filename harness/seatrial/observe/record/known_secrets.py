"""Finds secrets whose values are known: as they are, escaped, encoded, or cut short."""

import base64
import html
import json
import re
import threading
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

Span = tuple[int, int]

SHORTEST = 4
LONG_ENOUGH = 8
"""A shorter value counts only as a whole word, as does one that may be a word of the language."""
_FEW = 300
"""Up to this many forms, searching a text for each is quicker than looking up each of its positions."""
_LONGEST_PIECE = 240
_ELLIPSIS = re.compile(r" ?(?:\.{3,}|…) ?")
# pytest leaves the part that two long strings share out of their diff, and marks that only in a line above.
_DIFF_LINE = re.compile(r"^(?:E +| *)[-+] (.*)$", re.M)
_GO_JSON = str.maketrans({character: f"\\u{ord(character):04x}" for character in "&<>"})
_GO_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&#39;", '"': "&#34;"})
_LEFT_IN_URLS = ("", "/", "$&+,;=", "$&+=:@", "$&+,/:;=@", "!'()*")
"""By Python, by Go in a user's part, a segment and a path, and by JavaScript."""


class KnownSecrets:
    """Its collections only grow, so one thread may search while another adds."""

    def __init__(self) -> None:
        self.forms: list[str] = []
        """In the order in which they were learned."""
        self._all: set[str] = set()
        self._by_head: dict[str, list[str]] = {}
        self._by_tail: dict[str, list[str]] = {}
        self._lengths: dict[str, tuple[int, ...]] = {}
        self._lock = threading.Lock()

    def __contains__(self, value: str) -> bool:
        return value in self._all

    def add(self, value: str) -> None:
        if value not in self._all:
            self.add_forms({value, *_escaped(value)})
            self.add_encoded(value)

    def add_encoded(self, value: str) -> None:
        """In base64: alone, and as it reads at each offset inside a longer encoded text."""
        raw = _bytes_of(value)
        forms = {base64.b64encode(raw).decode()}
        for offset in range(3):
            encoded = base64.b64encode(b"\0" * offset + raw).decode()
            forms.add(encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6])
        self.add_forms(form for form in forms if len(form) >= LONG_ENOUGH)

    def spans(self, text: str) -> Iterator[Span]:
        for start, end in self._by_search(text) if len(self.forms) <= _FEW else self._by_lookup(text):
            is_inside_a_word = _is_alnum(text[start - 1 : start]) or _is_alnum(text[end : end + 1])
            if not is_inside_a_word or (end - start >= LONG_ENOUGH and not is_word(text[start:end])):
                yield start, end
        if self.forms and ("..." in text or "…" in text):
            for cut in _ELLIPSIS.finditer(text):
                yield from self._pieces(text, *cut.span())
        if " identical leading " in text or " identical trailing " in text:
            for line in _DIFF_LINE.finditer(text):
                yield from self._pieces(text, line.end(1), line.start(1))

    def add_forms(self, forms: Iterable[str]) -> None:
        with self._lock:
            for form in sorted(set(forms) - self._all):
                head = form[:SHORTEST]
                self._all.add(form)
                self._by_head.setdefault(head, []).append(form)
                self._by_tail.setdefault(form[-SHORTEST:], []).append(form)
                self._lengths[head] = tuple({*self._lengths.get(head, ()), len(form)})
                self.forms.append(form)

    def _by_search(self, text: str) -> Iterator[Span]:
        for form in [form for form in self.forms if form[0] in text and form in text]:  # one character is found fastest
            start = text.find(form)
            while start >= 0:
                yield start, start + len(form)
                start = text.find(form, start + len(form))

    def _by_lookup(self, text: str) -> Iterator[Span]:
        lengths = self._lengths
        for start in [start for start in range(len(text)) if text[start : start + SHORTEST] in lengths]:
            for length in lengths[text[start : start + SHORTEST]]:
                if start + length <= len(text) and text[start : start + length] in self._all:
                    yield start, start + length

    def _pieces(self, text: str, until: int, since: int) -> Iterator[Span]:
        """The beginning of a secret that runs `until` a cut, and the end of one that runs `since` a cut."""
        for start in range(max(until - _LONGEST_PIECE, 0), until - SHORTEST + 1):
            forms = self._by_head.get(text[start : start + SHORTEST])
            if forms and any(form.startswith(text[start:until]) for form in forms):
                yield start, until
                break
        for end in range(min(since + _LONGEST_PIECE, len(text)), since + SHORTEST - 1, -1):
            forms = self._by_tail.get(text[end - SHORTEST : end])
            if forms and any(form.endswith(text[since:end]) for form in forms):
                yield since, end
                break


def is_word(value: str) -> bool:
    return len(value) <= 12 and value.isascii() and value.isalpha() and value[1:].islower()


def _is_alnum(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _bytes_of(value: str) -> bytes:
    return value.encode(errors="replace" if re.search("[\ud800-\udc7f\udd00-\udfff]", value) else "surrogateescape")


def _escaped(value: str) -> set[str]:
    """For a URL, a page, a shell, SQL, Python or JSON; and each of those inside a line of a JSON log."""
    if _is_alnum(value):
        return set()
    raw = _bytes_of(value)
    forms = {quote(raw, safe) for safe in _LEFT_IN_URLS} | {quote_plus(raw), quote_plus(raw).replace("~", "%7E")}
    forms |= {html.escape(value), html.escape(value, quote=False), value.translate(_GO_HTML)}
    forms |= {value.replace("'", quoted) for quoted in ("''", "'\\''", "'\"'\"'")}
    forms |= {form for show in (repr, ascii) for form in (show(value)[1:-1], show(f'"{value}')[2:-1])}
    forms |= {repr(raw)[2:-1], *_in_json(value)}
    return forms | {twice for form in forms for twice in _in_json(form)}


def _in_json(value: str) -> set[str]:
    plain = json.dumps(value, ensure_ascii=False)[1:-1]
    return {plain, plain.translate(_GO_JSON), json.dumps(value)[1:-1]}
