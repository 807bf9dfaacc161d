"""Where data lives: durable data in a database, disposable data in a key-value store."""
