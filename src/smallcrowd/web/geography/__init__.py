"""What the site knows of the world without asking another host.

coasts     shorelines, and how far out at sea a place is
gazetteer  towns and villages, by name and by position
tiles      the built-in map
doubts     what to ask a recorder about a place before it is saved
"""
