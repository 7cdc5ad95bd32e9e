from django.urls import include, path

from smallcrowd.web.collecting import answering, members, organising

app_name = "collecting"
_pages = [
    path("", answering.label, name="label"),
    path("join/<slug:secret>/", members.join, name="join"),
    path("check/", answering.check, name="check"),
    path("content/<uuid:item>/<slug:size>", answering.content, name="content"),
    path("progress/", organising.progress, name="progress"),
    path("gallery/", organising.gallery, name="gallery"),
    path("classes/", organising.classes, name="classes"),
    path("<slug:table>.<slug:suffix>", organising.download, name="download"),
]
urlpatterns = [path("<slug:slug>/", include(_pages))]
