"""txtable's benchmark.  docs/benchmarks.md gives the method."""
