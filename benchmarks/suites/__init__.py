"""One module a suite, each with `run(bench)`, which yields figures."""
