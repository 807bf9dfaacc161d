"""What is known of each model: from the table, its server, its refusals and its usage."""
