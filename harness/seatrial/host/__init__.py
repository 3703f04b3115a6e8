"""The machine that runs the tests: its processes, files, locks and tools."""
