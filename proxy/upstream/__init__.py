"""The model servers: what is known of their models, and how to call them."""
