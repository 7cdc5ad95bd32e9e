"""The tests' scheme with a feature table, and making time pass for the job queue."""

from support.sites import SCHEME

FEATURED = (
    SCHEME.replace('"Felis catus"', '"Felis catus"\nfeatures = { ears = "pointed", tail = "thin" }')
    .replace('name = "fox"', 'name = "fox"\nfeatures = { ears = "pointed", tail = "bushy" }')
    .replace('name = "otter"', 'name = "otter"\nfeatures = { ears = "round", tail = "thin" }')
    .replace('name = "dog"', 'name = "dog"\nfeatures = { ears = "floppy", tail = ["thin", "bushy"] }')
    + """
[feedback]
countable = true
[[features]]
name = "ears"
values = [
  { name = "pointed", phrase = "pointed ears" },
  { name = "round", phrase = "round ears" },
  { name = "floppy", phrase = "floppy ears" },
]
[[features]]
name = "tail"
values = [
  { name = "thin", phrase = "a thin tail" },
  { name = "bushy", phrase = "a bushy tail", paint = { tail = "red" } },
]
[drawing]
colours = { grey = "#808080", red = "#cc4400" }
parts = [
  { name = "body", ellipse = [100, 90, 40, 60], colour = "grey" },
  { name = "tail", ellipse = [100, 170, 10, 25] },
]
"""
)


def run_jobs():
    """All that are waiting, however far off."""
    from django.utils import timezone

    from smallcrowd.web.jobs.models import Job
    from smallcrowd.web.jobs.queue import run_due

    Job.objects.filter(name__regex="feedback|receipt").update(due_at=timezone.now())
    run_due()
