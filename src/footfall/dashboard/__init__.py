"""The dashboard: the report made live, for the owner's own browser."""
