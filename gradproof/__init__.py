"""Derive, prove and compile the gradients and Hessians of machine learning losses."""
