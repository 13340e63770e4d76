"""Fitting a committee of networks to a table of experiments."""
