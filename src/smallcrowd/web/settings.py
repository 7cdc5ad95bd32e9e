"""Django's settings, for the site whose folder is named by SMALLCROWD_SITE."""

import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext

from smallcrowd.web.base.bucket import read_bucket
from smallcrowd.web.base.config import DATABASE_FILE, FOLDER_VARIABLE, Config, read_config, read_secret
from smallcrowd.web.base.connections import database_settings

django_stubs_ext.monkeypatch()

# Tools that only read the models, such as mypy and makemigrations, have no folder. They get no database file either.
_named = os.environ.get(FOLDER_VARIABLE)
SITE_FOLDER = Path(_named or "site").resolve()
SITE = read_config(SITE_FOLDER) if _named else Config()
SECRET_KEY = read_secret(SITE_FOLDER) if _named else secrets.token_urlsafe(50)
BUCKET = read_bucket() if _named else None

SHARED_ADDRESS = ""
"""Where other devices on the network reach a site that has no `url`. `serve` finds it."""

DEBUG = False
ROOT_URLCONF = "smallcrowd.web.urls"
INSTALLED_APPS = [
    "smallcrowd.web.pages",
    "smallcrowd.web.collecting",
    "smallcrowd.web.labelstudio",
    "smallcrowd.web.api",
    "smallcrowd.web.guide",
    "smallcrowd.web.verification",
    "smallcrowd.web.learning",
    "smallcrowd.web.records",
    "smallcrowd.web.accounts",
    "smallcrowd.web.consensus",
    "smallcrowd.web.jobs",
    "allauth",
    "allauth.account",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "leaflet",
    "ninja",
]
MIDDLEWARE = [
    "smallcrowd.web.running.outages.Outages",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "smallcrowd.web.accounts.repeats.Repeats",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "smallcrowd.web.pages.shared.adapters.site",
            ]
        },
    }
]
FORM_RENDERER = "smallcrowd.web.pages.shared.adapters.FormRenderer"
LANGUAGE_CODE, USE_I18N, TIME_ZONE = "en-gb", False, SITE.time_zone
DATE_FORMAT, DATETIME_FORMAT = "j F Y", "j F Y, H:i"

DATABASES = {"default": database_settings(SITE_FOLDER / DATABASE_FILE if _named else None, SECRET_KEY)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Rate limits are counted in the cache, so it must be shared by all processes and outlive a restart.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "template_fragments": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
MEDIA_ROOT = SITE_FOLDER / "photos"
STORAGES = {
    "default": {"BACKEND": "smallcrowd.web.base.s3.BucketStorage", "OPTIONS": {"place": BUCKET}}
    if BUCKET
    else {"BACKEND": "smallcrowd.web.base.storage.DurableStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *([SITE.host] if SITE.url else [])]
CSRF_TRUSTED_ORIGINS = [SITE.url.rstrip("/")] if SITE.url else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SITE.secure
CSRF_COOKIE_HTTPONLY = True
SECURE_HSTS_SECONDS = 31_536_000 if SITE.secure else 0
_tiles = urlsplit(SITE.map.tiles.replace("{s}", "*"))
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'", "data:", *([f"{_tiles.scheme}://{_tiles.netloc}"] if SITE.map.tiles else [])],
        "media-src": ["blob:"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["smallcrowd.web.accounts.sessions.Backend"]
SESSION_ENGINE = "smallcrowd.web.accounts.sessions"
AUTH_PASSWORD_VALIDATORS: list[dict[str, Any]] = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL, LOGIN_REDIRECT_URL = "account_login", "home"
ACCOUNT_ADAPTER = "smallcrowd.web.pages.shared.adapters.Adapter"
ACCOUNT_SIGNUP_FORM_CLASS = "smallcrowd.web.accounts.forms.NameForm"
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "mandatory"
ACCOUNT_LOGIN_ON_EMAIL_CONFIRMATION = True
ACCOUNT_CHANGE_EMAIL = ACCOUNT_REAUTHENTICATION_REQUIRED = ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_DEFAULT_HTTP_PROTOCOL = "https" if SITE.secure else "http"
ACCOUNT_RATE_LIMITS = {
    "login": f"{SITE.limits.logins_per_minute}/m/ip",
    "signup": f"{SITE.limits.sign_ups_per_hour}/h/ip",
    "upload": f"{SITE.limits.uploads_per_hour}/h/user",
    "report": "30/h/user",
    "message": "30/h/user",
    "reply": "30/h/ip",
    "download": "10/h/user",
    "resend_confirmation": f"3/h/key,{SITE.limits.sign_ups_per_hour}/h/ip",
}

EMAIL_BACKEND = "smallcrowd.web.accounts.jobs.QueuedBackend"
DEFAULT_FROM_EMAIL = SITE.mail.sender
EMAIL_HOST, EMAIL_PORT, EMAIL_HOST_USER, EMAIL_TIMEOUT = SITE.mail.host, SITE.mail.port, SITE.mail.user, 30
EMAIL_HOST_PASSWORD = os.environ.get("SMALLCROWD_MAIL_PASSWORD", SITE.mail.password)
EMAIL_USE_TLS, EMAIL_USE_SSL = SITE.mail.security == "starttls", SITE.mail.security == "tls"
EMAIL_FILE_PATH = SITE_FOLDER / "mail"

# Addresses can hold secrets, such as a reset link, so refused requests are not logged.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "smallcrowd.web.api.secrecy.Redacting",
            "format": "{asctime} {levelname} {message}",
            "style": "{",
        }
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "smallcrowd": {"level": "INFO"},
        "waitress.queue": {"level": "ERROR"},
    },
}
