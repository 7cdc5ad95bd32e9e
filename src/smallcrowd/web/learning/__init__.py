"""Helping people to identify. All that it says and draws comes from the scheme file."""
