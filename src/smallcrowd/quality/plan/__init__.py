"""Forecasts of what more labels would achieve, from a pilot study."""
