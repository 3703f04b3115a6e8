"""Tests that the benchmarks run in a pytest of their own."""
