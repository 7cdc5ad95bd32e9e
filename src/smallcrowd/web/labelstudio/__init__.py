"""Keeps a Label Studio project in step with an API project, by polling. All deciding is `consensus`'s."""
