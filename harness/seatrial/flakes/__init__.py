"""Flake triage over the Allure results of many runs, of any pytest suite."""
