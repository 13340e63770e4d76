"""Scoring models and reporting on them."""
