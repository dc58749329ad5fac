"""The Media Web model: a page's attention is its quality, decaying with age.

Nothing here is public API yet.
"""
