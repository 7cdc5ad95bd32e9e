"""Crowds measured against experts who are fallible too."""
