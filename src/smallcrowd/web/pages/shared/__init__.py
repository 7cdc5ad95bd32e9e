"""What the pages of several roles share."""
