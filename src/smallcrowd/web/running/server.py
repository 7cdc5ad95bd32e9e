"""Serving a site that is open, with its job worker."""

import gc
import ipaddress
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ifaddr
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from waitress.server import create_server

from smallcrowd.data import InputError, as_text
from smallcrowd.io.write import atomic_path
from smallcrowd.stopping.replaying import replay_many
from smallcrowd.web.base.config import ADDRESS_FILE
from smallcrowd.web.consensus import Project
from smallcrowd.web.consensus.rules import rule_of, start_with
from smallcrowd.web.jobs.queue import end_workers, start_workers
from smallcrowd.web.running.ending import Stop, serve_until
from smallcrowd.web.running.start import check_process

THREADS = 4


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve(host: str, port: int, ready: Callable[[str], None], *, jobs: bool = True) -> None:
    """Calls `ready` with the address, and after Ctrl-C or SIGTERM returns when the work under way is done."""
    site = settings.SITE
    if not is_loopback(host) and not site.url:
        if site.recording and not site.demo:
            raise InputError(f"To serve on {host}, set `url` in site.toml to the address that people will use.")
        settings.ALLOWED_HOSTS = ["*"]
    options: dict[str, Any] = {"threads": THREADS, "connection_limit": 500, "ident": "smallcrowd"}
    if site.secure:
        options |= {"url_scheme": "https", "trusted_proxy": site.proxy, "trusted_proxy_headers": {"x-forwarded-for"}}
    check_process()
    application, sockets = get_wsgi_application(), dict[int, Any]()
    try:
        server: Any = create_server(
            application, sockets, host=host, port=port, max_request_body_size=site.limits.request_bytes, **options
        )
    except (OSError, ValueError) as error:
        raise InputError(f"The site cannot listen on {host}, port {port}: {error}. Try another --port.") from error
    _warm_up()
    # A batch makes many short-lived objects, which would have the collector go through all modules again and again.
    gc.freeze()
    gc.set_threshold(20_000)
    bound = server.effective_listen[0][1] if hasattr(server, "effective_listen") else server.effective_port
    address = f"http://{f'[{host}]' if ':' in host else host}:{bound}"
    if not site.url and not is_loopback(host):
        settings.SHARED_ADDRESS = f"http://{_on_network()}:{bound}" if host in ("0.0.0.0", "::") else address
    if not site.url:
        # On a full or read-only disk the site must still start, to say what is wrong.
        with suppress(InputError, OSError), atomic_path(settings.SITE_FOLDER / ADDRESS_FILE) as path:
            path.write_text(address, encoding="utf-8")
    stop = Stop()
    workers = start_workers(stop) if jobs else []
    ready(f"{address}/")
    serve_until(stop, sockets)
    end_workers(workers, stop.in_grace)


def _on_network() -> str:
    """This machine's address. Homes and offices use 192.168 and 10, and virtual adapters mostly use 172."""
    own = [each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips if isinstance(each.ip, str)]
    shared = [each for each in own if not each.startswith(("127.", "169.254."))]
    return min(shared, key=lambda each: (not each.startswith("192.168."), each.startswith("172.")), default="127.0.0.1")


def work(ready: Callable[[], None]) -> None:
    """Runs jobs, and serves no pages."""
    check_process()
    stop = Stop()
    workers = start_workers(stop)
    ready()
    while not stop.is_asked():
        time.sleep(0.25)
    end_workers(workers, stop.in_grace)


def _warm_up() -> None:
    """Loads the pages and the compiled kernels, which would otherwise hold up the first request inside its lock."""
    get_resolver().check()
    for project in Project.objects.filter(collects=False):
        rule = rule_of(project)
        start_with(rule).add(None, rule.classes[0])
        replay_many(rule, [[("anyone", as_text(rule.classes[0]))]])
