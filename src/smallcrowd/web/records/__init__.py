"""Records: photos with a date and a place, each with a task in the site's project.

scheme    current_scheme(), and changing it
details   what a recorder says of a record
actions   adding, deleting and identifying records
editing   changing one, and what follows for its identifications
photos    storing photos, once `images` has checked and cleaned them
drafts    an unsent form's photos and text
grouping  which of them are of one sighting
mark      checking that the photo store is this site's own
places    reading coordinates and grid references
public    the one blurred view, from which every public page and export must be built
stages    a record's status and its reason, in the site's words
words     the index behind the experts' search
personal  downloading and deleting a person's data
past      importing labels and gold from before the site
"""
