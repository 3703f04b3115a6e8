"""Texts that go wrong where they are pasted into a file, a command or a path."""

TEXTS = {
    "space": " two  words ",
    "quote": 'it\'s "so"',
    "backslash": "C:\\temp\\new",
    "last_backslash": "end\\",
    "comment": "a # b ; c = d",
    "newline": "one\ntwo",
    "dots": "../seatrial-up",
    "expansion": "$(HOME) ${HOME} %s {{ x }}",
    "long": "long" * 200,
    "not_ascii": "Zürich 東京",
}
