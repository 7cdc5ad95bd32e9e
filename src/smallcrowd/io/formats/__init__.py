"""A file per format, each with `matches(table, request)` and `read(table, request)`. See `options.Format`."""

FORMATS = {
    "zooniverse": "Zooniverse classifications",
    "mturk": "Mechanical Turk batch results",
    "toloka": "Toloka results",
    "labelstudio": "a Label Studio export",
    "pybossa": "a PyBossa export",
    "appen": "an Appen or CrowdFlower report",
    "prodigy": "a Prodigy export",
    "argilla": "Argilla records",
    "sagemaker": "SageMaker Ground Truth worker responses",
    "qualtrics": "Qualtrics responses",
    "inaturalist": "iNaturalist identifications",
    "camtrap": "Camtrap DP's observations",
    "doccano": "annotations nested in their tasks",
    "counts": "counts of votes",
    "long": "a row per label",
    "choices": "a row per answer, with its classes in several columns",
    "wide": "a column per worker",
    "form": "a row per worker",
}
"""The name of each file, which `--format` takes, and what it reads. Detection tries them in this order."""
PLAIN = ("counts", "wide", "form", "choices", "long")
"""The layouts that belong to no platform. Where none matches, each can `propose(table, request)` its readings."""
