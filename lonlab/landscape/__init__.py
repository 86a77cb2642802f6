"""Fitness landscapes over bit strings, and their exact optima."""
