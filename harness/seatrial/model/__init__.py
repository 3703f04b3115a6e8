"""Data, protocols and errors that every layer shares. Standard library only."""
