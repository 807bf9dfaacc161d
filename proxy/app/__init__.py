"""Wiring: the only place that picks backends and puts the parts together."""
