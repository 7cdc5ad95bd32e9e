from django.urls import path

from smallcrowd.web.pages.coordinators import dashboard, moderation, policy
from smallcrowd.web.pages.experts import queue, review
from smallcrowd.web.pages.shared import discussion
from smallcrowd.web.pages.volunteers import account, identify, maps, record_form, records
from smallcrowd.web.pages.volunteers.my_records import my_records

urlpatterns = [
    path("", records.home, name="home"),
    path("map/<int:zoom>/<int:x>/<int:y>.svg", maps.tile, name="tile"),
    path("map/place/", record_form.drafts, {"one_card": True}, name="place"),
    path("submit/", record_form.submit, name="submit"),
    path("submit/photos/", record_form.drafts, name="drafts"),
    path("identify/", identify.next_record, name="identify"),
    path("identify/<uuid:record_id>/", identify.identify, name="answer"),
    path("identify/<uuid:record_id>/tally/", identify.tally, name="tally"),
    path("records/mine/", my_records, name="my_records"),
    path("records/<uuid:record_id>/", records.record, name="record"),
    path("records/<uuid:record_id>/edit/", record_form.edit, name="edit"),
    path("records/<uuid:record_id>/delete/", records.delete, name="delete"),
    path("records/<uuid:record_id>/report/", records.report, name="report"),
    path("records/<uuid:record_id>/discussion/", discussion.thread, name="discussion"),
    path("reply/<str:token>/", discussion.reply, name="reply"),
    path("photos/<uuid:photo_id>/<slug:size>.jpg", records.photo, name="photo"),
    path("account/", account.account, name="account"),
    path("account/confirm-again/", account.resend_confirmation, name="resend_confirmation"),
    path("account/download/", account.download, name="download"),
    path("account/delete/", account.leave, name="leave"),
    path("review/", queue.queue, name="queue"),
    path("review/confirm/", queue.confirm, name="confirm"),
    path("review/<uuid:record_id>/", review.review, name="review"),
    path("review/<uuid:record_id>/reopen/", review.reopen, name="reopen"),
    path("manage/", dashboard.dashboard, name="dashboard"),
    path("manage/projects/<slug:slug>/", dashboard.dashboard, name="project"),
    path("manage/projects/<slug:slug>/doubted/", dashboard.doubted, name="doubted"),
    path("manage/policy/", policy.policy, name="policy"),
    path("manage/policy/<int:preview_id>/", policy.policy, name="preview"),
    path("manage/scheme/", policy.scheme_file, name="scheme"),
    path("manage/scheme/<int:preview_id>/", policy.scheme_file, name="scheme_preview"),
    path("manage/import/", policy.past, name="import"),
    path("manage/people/", moderation.people, name="people"),
    path("manage/people/<int:user_id>/", moderation.person, name="person"),
    path("manage/reports/", moderation.reports, name="reports"),
    path("manage/reports/<uuid:record_id>/", moderation.hide, name="hide"),
    path("manage/log/", moderation.log, name="log"),
]
