"""Bringing back what the newest question needs: the parts of the `recall` step."""
