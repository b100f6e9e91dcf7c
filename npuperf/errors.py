"""The errors that bad input raises. Each message is one line that names the cause and the fix."""


class NpuperfError(Exception):
    """Input that npuperf cannot work with. The command line prints it and exits with status 2."""


class ModelError(NpuperfError):
    """A model that cannot be read or understood."""


class ConfigError(NpuperfError):
    """A hardware description, or another file of settings, that is missing, malformed or impossible."""
