"""The errors that playmill raises on purpose."""


class PlaymillError(Exception):
    """Input or usage that playmill cannot work with. The message names the cause and the remedy."""


class RecipeError(PlaymillError):
    """A recipe that is wrong. The message names the field."""
