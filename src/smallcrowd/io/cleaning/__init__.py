"""What is done to the rows of every format before they become labels."""
