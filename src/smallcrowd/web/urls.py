from django.conf import settings
from django.urls import include, path

handler500 = "smallcrowd.web.running.outages.last_resort"
urlpatterns = [
    path("api/v1/", include("smallcrowd.web.api.urls")),
    path("collect/", include("smallcrowd.web.collecting.urls")),
]
if settings.SITE.recording:
    urlpatterns += [
        path("accounts/", include("allauth.account.urls")),
        path("", include("smallcrowd.web.pages.urls")),
        path("", include("smallcrowd.web.guide.urls")),
    ]
