"""Cython bindings: they check arguments and forward to the C core."""
