"""Exact and predictive analysis of landscapes."""
