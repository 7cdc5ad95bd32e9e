"""A camera-trap survey as ecologists analyse and publish it."""
