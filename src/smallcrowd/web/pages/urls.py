from django.urls import path

from smallcrowd.web.pages import (
    discussing,
    drifting,
    moderating,
    people,
    policy,
    queue,
    reviewing,
)
from smallcrowd.web.pages.dashboard import dashboard
from smallcrowd.web.pages.home import home
from smallcrowd.web.pages.volunteers import account, identifying, maps, submitting, viewing

urlpatterns = [
    path("", home, name="home"),
    path("map/<int:zoom>/<int:x>/<int:y>.svg", maps.tile, name="tile"),
    path("map/place/", maps.place, name="place"),
    path("submit/", submitting.submit, name="submit"),
    path("submit/photos/", submitting.drafts, name="drafts"),
    path("identify/", identifying.next_record, name="identify"),
    path("identify/<uuid:record_id>/", identifying.identify, name="answer"),
    path("identify/<uuid:record_id>/tally/", identifying.tally, name="tally"),
    path("records/mine/", viewing.my_records, name="my_records"),
    path("records/<uuid:record_id>/", viewing.record, name="record"),
    path("records/<uuid:record_id>/edit/", submitting.edit, name="edit"),
    path("records/<uuid:record_id>/delete/", viewing.delete, name="delete"),
    path("records/<uuid:record_id>/report/", viewing.report, name="report"),
    path("records/<uuid:record_id>/discussion/", discussing.thread, name="discussion"),
    path("reply/<str:token>/", discussing.reply, name="reply"),
    path("photos/<uuid:photo_id>/<slug:size>.jpg", viewing.photo, name="photo"),
    path("account/", account.account, name="account"),
    path("account/confirm-again/", account.resend_confirmation, name="resend_confirmation"),
    path("account/download/", account.download, name="download"),
    path("account/delete/", account.leave, name="leave"),
    path("review/", queue.queue, name="queue"),
    path("review/confirm/", queue.confirm, name="confirm"),
    path("review/<uuid:record_id>/", reviewing.review, name="review"),
    path("review/<uuid:record_id>/reopen/", reviewing.reopen, name="reopen"),
    path("manage/", dashboard, name="dashboard"),
    path("manage/projects/<slug:slug>/", dashboard, name="project"),
    path("manage/projects/<slug:slug>/doubted/", drifting.doubted, name="doubted"),
    path("manage/policy/", policy.policy, name="policy"),
    path("manage/policy/<int:preview_id>/", policy.policy, name="preview"),
    path("manage/scheme/", policy.scheme_file, name="scheme"),
    path("manage/import/", policy.past, name="import"),
    path("manage/people/", people.people, name="people"),
    path("manage/people/<int:user_id>/", people.person, name="person"),
    path("manage/reports/", moderating.reports, name="reports"),
    path("manage/reports/<uuid:record_id>/", moderating.hide, name="hide"),
    path("manage/log/", moderating.log, name="log"),
]
