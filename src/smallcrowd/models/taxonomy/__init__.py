"""Labels that name a group of classes. Any model learns from the other labels, and these are weighed on top."""
