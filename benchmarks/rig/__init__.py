"""What the benchmarks run on, and measure with."""
