"""Faults. Each journals its undo, proves that it took effect, heals, and proves the healing."""
