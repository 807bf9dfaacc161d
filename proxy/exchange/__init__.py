"""One request from end to end: parse, gather, plan, render, archive, send."""
