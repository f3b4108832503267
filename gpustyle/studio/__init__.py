"""The studio: a local server, and the page in `page/` that talks to it."""
