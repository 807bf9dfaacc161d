"""`remember`: holding a user's conversations, and quoting from them in later ones."""
