"""The coordinators' downloads."""

from django.http import HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render

from smallcrowd.web.accounts import Role, SignedIn, allow
from smallcrowd.web.publishing.formats import FORMATS, export, shortcomings
from smallcrowd.web.records import current_scheme, published_records
from smallcrowd.web.records.public import note_shown


@allow(Role.COORDINATOR, "GET", "POST")
def page(request: SignedIn) -> HttpResponseBase:
    name, full = request.POST.get("format", ""), request.POST.get("resolution") == "full"
    if name in FORMATS:
        file_name = f"{name}-{'full' if full else 'public'}{FORMATS[name].suffix}"
        headers = {"Content-Disposition": f'attachment; filename="{file_name}"', "Cache-Control": "no-store"}
        note_shown(request.user, published_records(current_scheme()).filter(collecting=True))
        stream = export(name, full=full, by=request.user.worker)
        return StreamingHttpResponse(stream, content_type=FORMATS[name].media_type, headers=headers)
    scheme, refused = current_scheme(), request.method == "POST"
    remarks = list(dict.fromkeys(remark for each in FORMATS for remark in shortcomings(scheme, each)))
    plausible = (records := published_records(scheme)).filter(task__plausible_label__isnull=False).count()
    shown = {"formats": FORMATS, "remarks": remarks, "plausible": plausible, "records": records.count() - plausible}
    return render(request, "guide/export.html", {**shown, "refused": refused}, status=400 if refused else 200)
