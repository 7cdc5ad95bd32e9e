"""What every template is given, and how forms are drawn."""

from typing import Any

from django.conf import settings
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from smallcrowd.web.records.scheme import current_scheme


def site(request: HttpRequest) -> dict[str, Any]:
    return {"scheme": SimpleLazyObject(current_scheme), "config": settings.SITE}


class FormRenderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"
