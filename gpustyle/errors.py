class GpustyleError(ValueError):
    """A problem that the user can fix. The message is one line, and names the file or setting and the cause."""
