"""Fitting a user's own loss."""
