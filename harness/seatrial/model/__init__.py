"""Data, protocols and errors that every layer shares. Nothing here does any I/O."""
