"""The steps that modes are made of, one module each."""
