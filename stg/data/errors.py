"""Faults that a user can mend. They are shown as one message, with no traceback."""


class InputError(Exception):
    """A fault in a file or a setting. The message names the place, the cause and the remedy.

    Raised while one sample is answered, it fails that sample alone.
    """


class SetupError(InputError):
    """A fault that every sample would meet, such as a wrong key. It stops the run at once."""
