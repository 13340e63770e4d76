"""The one exception for a user's mistake."""


class PemfcError(ValueError):
    """Bad input. The message names the cause and the remedy."""
