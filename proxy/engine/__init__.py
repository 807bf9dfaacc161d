"""Decides what to send. Steps and the final check are pure: no I/O and no clock."""
