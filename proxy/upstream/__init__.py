"""The model servers: which one serves a request, and how to call it."""
