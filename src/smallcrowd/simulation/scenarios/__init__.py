"""Simulated crowds that follow published figures, or the user's own."""
