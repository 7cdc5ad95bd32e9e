"""What experts and coordinators do with other people's records.

queue       which records are before an expert, and narrowing them down
verdicts    giving, confirming and reopening them
flags       records outside a class's known range or season
accuracy    how often each person has agreed with the experts
discussion  questions to a recorder, their replies, and their requests for a correction
moderation  reports, hiding records and discounting people
notices     the mail that all of these send
"""
