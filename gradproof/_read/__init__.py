"""Readers that turn what a user wrote into expressions and claims."""
