"""The C core, shipped as data so that exports can copy it."""
