"""Records: photos with a date and a place, each with a task in the site's project. Others see them through `public`."""
