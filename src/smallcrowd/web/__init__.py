"""The recording site. Imports point down this list.

running     what the commands do: create, serve, back up and restore a site, the demo and a simulated season
labelstudio the connector that keeps a Label Studio project in step
api         projects fed from outside: the HTTP API and Zooniverse's Caesar
guide       the pages of learning and publishing: the key, species, feedback, practice, exploring and exports
collecting  collections: from a folder of files to certified labels, with pages of their own
pages       views, forms, templates and static files
learning    drawings, feedback and practice, made from the scheme's feature table
publishing  Darwin Core, the NBN Atlas's table and raw labels
geography   coasts, towns and the built-in map, and what to ask about an unlikely place
records     sightings, photos, places and the one public view of them
accounts    people, their roles and their mail
schemes     the scheme file: classes and policy, with no database
consensus   projects, tasks, labels, decisions, audit and refitting
jobs        background work, queued in the database
base        the site's folder, connections, transactions, locks and file storage
"""
