"""What experts and coordinators do with other people's records."""
