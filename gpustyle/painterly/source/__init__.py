"""The paintings, prepared once for any number of photos."""
