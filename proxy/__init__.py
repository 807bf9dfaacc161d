"""ctxmode: a drop-in proxy that fits, trims and archives prompts."""
