"""Fits in which machines assist the crowd."""
