"""Answers kept for questions that come again, in the same words or in others."""
