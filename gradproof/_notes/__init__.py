"""Checking the mathematics in people's notes: documents, then syntax, then meaning."""
