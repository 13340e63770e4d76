"""Frozen, self-checking model data. Nothing here fits, saves or exports."""
