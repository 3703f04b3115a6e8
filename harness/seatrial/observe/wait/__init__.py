"""Waits that are driven by watches, outlive API errors and explain themselves."""
