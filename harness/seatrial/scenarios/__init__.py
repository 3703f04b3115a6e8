"""The shipped scenarios: base classes that a suite subclasses. None of them names an operator."""
