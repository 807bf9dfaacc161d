"""API formats. Each reads a request for the engine and applies a plan to the original JSON."""
