"""Which request continues which."""
