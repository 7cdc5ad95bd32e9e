"""What experts and coordinators do with other people's records.

verdicts    giving, confirming and reopening them
moderation  reports, hiding records and discounting people
"""
