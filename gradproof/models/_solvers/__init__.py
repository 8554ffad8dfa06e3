"""Optimisers. They see arrays and compiled losses, and know nothing of estimators."""
