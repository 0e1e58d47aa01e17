"""HTML pages. `page.py` is their base; each kind of result has a module of its own beside it."""
