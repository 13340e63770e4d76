"""Models at work, one sample at a time."""
