"""The parts of `ctxmode rewrite` and `ctxmode anchor build`."""
