"""What the site knows of the world without asking another host."""
