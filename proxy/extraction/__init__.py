"""Extraction: the text of PDF, Office, HTML and CSV files, as Markdown."""
