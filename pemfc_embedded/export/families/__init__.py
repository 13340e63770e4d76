"""What each family of models adds to the common export."""
