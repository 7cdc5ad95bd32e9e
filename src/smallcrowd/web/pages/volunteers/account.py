"""A person's own account and data."""

import tempfile

from allauth.account.models import EmailAddress
from django.contrib import auth, messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from smallcrowd.data import InputError
from smallcrowd.web.accounts import ANYONE, Role, SignedIn, allow
from smallcrowd.web.accounts.access import within_rate
from smallcrowd.web.accounts.forms import NameForm
from smallcrowd.web.pages.shared.forms import done, telling
from smallcrowd.web.pages.volunteers.forms import AddressForm, LeaveForm
from smallcrowd.web.records.personal import delete_account, write_download


@allow(Role.VOLUNTEER, "GET", "POST")
def account(request: SignedIn) -> HttpResponse:
    form = NameForm(request.POST or None, initial={"name": request.user.name})
    if form.is_valid():
        request.user.rename(form.cleaned_data["name"])
        return done(request, "Your name is saved.", "account")
    return render(request, "volunteers/account.html", {"form": form}, status=400 if form.errors else 200)


@allow(ANYONE, "GET", "POST")
def resend_confirmation(request: HttpRequest) -> HttpResponse:
    """The reply is the same for every address, so that it tells nobody who has an account."""
    form = AddressForm(request.POST or None)
    if not form.is_valid():
        return render(request, "account/resend.html", {"form": form}, status=400 if form.errors else 200)
    address = form.cleaned_data["email"].lower()
    if not within_rate(request, "resend_confirmation", address):
        return render(request, "429.html", status=429)
    for waiting in EmailAddress.objects.filter(email=address, verified=False, user__is_active=True):
        waiting.send_confirmation(request)
    messages.info(request, f"If {address} is waiting to be confirmed, a new link is on its way. If not, just sign in.")
    return redirect("account_login")


@allow(Role.VOLUNTEER, "POST")
def download(request: SignedIn) -> HttpResponseBase:
    if not within_rate(request, "download"):
        return render(request, "429.html", status=429)
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    write_download(request.user, file)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename="my-data.zip")


@allow(Role.VOLUNTEER, "GET", "POST")
def leave(request: SignedIn) -> HttpResponse:
    form = LeaveForm(request.POST or None)
    if not within_rate(request, "reauthenticate"):
        return render(request, "429.html", status=429)
    if form.is_valid():
        with telling(form):
            if not request.user.check_password(form.cleaned_data["password"]):
                raise InputError("That is not your password.")
            delete_account(request.user, withdraw=form.cleaned_data["withdraw"])
            auth.logout(request)
            return done(request, "Your account, records and photos are deleted. Thank you for taking part.", "home")
    return render(request, "volunteers/leave.html", {"form": form}, status=400 if form.errors else 200)
