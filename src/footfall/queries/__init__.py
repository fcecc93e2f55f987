"""Questions about visits, answered as Arrow tables or typed records, for every way out of the store.

Each function takes an open store and a selection, and leaves the store's views narrowed to that selection.
"""
