from django.urls import path

from smallcrowd.web.guide import exploring, exporting, key, messaging, practising, species

urlpatterns = [
    path("explore/key/", key.page, name="key"),
    path("key/table.json", key.table, name="key_table"),
    path("key/<slug:revision>/forms/<int:code>/<int:form>.svg", key.drawing, name="form_drawing"),
    path("key/<slug:revision>/values/<int:feature>/<int:value>.svg", key.drawing, name="value_drawing"),
    path("key/photos/<uuid:picture_id>.jpg", species.picture, name="picture"),
    path("explore/", exploring.explore, name="explore"),
    path("explore/species/", species.index, name="species_index"),
    path("explore/species/<int:code>/", species.species, name="species"),
    path("explore/species/<int:code>/photos/", species.change_pictures, name="pictures"),
    path("learn/", practising.progress, name="progress"),
    path("learn/practice/", practising.ask, name="practise"),
    path("learn/practice/<int:attempt_id>/", practising.attempt, name="attempt"),
    path("learn/feedback/", messaging.inbox, name="inbox"),
    path("learn/identifications/", messaging.outcomes, name="outcomes"),
    path("mail/stop/<str:token>/", messaging.stop_mail, name="stop_mail"),
    path("review/<uuid:record_id>/feedback/", messaging.write, name="write_feedback"),
    path("manage/export/", exporting.page, name="export"),
]
