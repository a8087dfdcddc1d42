"""The gateway's own routes. Each class has a ``routes`` list for the router."""
