"""The routes that FastAPI serves. Each module defines a `router`."""
