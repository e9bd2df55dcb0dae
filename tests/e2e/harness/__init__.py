"""Real servers and clients for the end-to-end tests. docs/testing.md describes them."""
