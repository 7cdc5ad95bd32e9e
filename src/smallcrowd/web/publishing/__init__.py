"""Handing records on. Each format is a stream of bytes, in a public form and at full resolution."""
