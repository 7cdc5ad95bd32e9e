"""Helping people to identify. All that it says and draws comes from the scheme file.

diagram    drawings of forms and features, as plain marks and as SVG
wording    sentences about classes and their differences
nearby     what else has been recorded around a record, from the public view
feedback   the messages that a recorder gets, an expert's edits, and their mail
outcomes   how identifiers' answers turned out, and their weekly summary
practice   rounds on photos that experts have verified, and a person's progress
pictures   a scheme's own photos of its classes
"""
