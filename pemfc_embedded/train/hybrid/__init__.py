"""Fitting the default model, with no setting left to the user. docs/model.md gives the method."""
