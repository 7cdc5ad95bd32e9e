"""Projects whose labels come from elsewhere: the HTTP API and Zooniverse's Caesar. All deciding is `consensus`'s."""
