"""The actions behind the faults. Each saves its undo, and checks that it took effect, held and ended."""
