"""Having a model write summaries, each once."""
