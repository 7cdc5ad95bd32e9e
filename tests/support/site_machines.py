"""One site on several machines. Each is a process with a folder of its own, and all share a database and a bucket."""

import asyncio
import shutil
import socket
import threading
from contextlib import ExitStack, contextmanager
from email import message_from_bytes, policy

import psutil
import psycopg
from aiosmtpd.controller import Controller

from support.sites import Site, wait_for


class Inbox(ExitStack):
    """A mail server. After `stall`, it keeps the next sender waiting in the middle of a job."""

    def __init__(self):
        super().__init__()
        self.received, self.stalled, self._wanted, self.release = [], None, None, threading.Event()
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            self.port = reserved.getsockname()[1]
        server = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60)
        server.start()
        self.callback(server.stop)

    def stall(self, subject=""):
        self.release.clear()
        self.stalled, self._wanted = None, subject

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        if self._wanted is not None and self._wanted in message["Subject"]:
            self._wanted, self.stalled = None, (session.peer[1], message)
            # This is cancelled, and the message lost, if the sender goes away.
            while not self.release.is_set():
                await asyncio.sleep(0.05)
        self.received.append(message)
        return "250 OK"

    def headers(self, name):
        return [each[name] for each in self.received]


class Machines(ExitStack):
    """`home` is where the site was made, and where commands run."""

    def __init__(self, home, volunteers=1, rule=None, **limits):
        super().__init__()
        self.home, self.inbox, self.all = home, self.enter_context(Inbox()), []
        self.sessions = home.create(volunteers, rule, mailing="all")
        settings = f'[mail]\nhost = "127.0.0.1"\nport = {self.inbox.port}\nsecurity = "none"\n[limits]\n'
        settings += "".join(f"{name} = {value}\n" for name, value in limits.items())
        (home.folder / "site.toml").write_text(settings)

    def another(self):
        machine = self.enter_context(Site(self.home.folder.with_name(f"machine{len(self.all)}")))
        machine.env = dict(self.home.env)
        machine.folder.mkdir()
        for name in ("site.toml", "secret.key"):
            shutil.copy(self.home.folder / name, machine.folder)
        self.all.append(machine)
        return machine

    def start(self, webs=0, workers=0):
        """All at once. Returns the web machines, then the others."""
        started = [self.another() for _ in range(webs + workers)]
        for each in started[:webs]:
            each.start("serve", each.folder, "--no-jobs", "--port", 0)
        for each in started[webs:]:
            each.start("work", each.folder)
        for each in started:
            each.ready()
        return started

    def project(self, slug):
        """Makes an API project that audits every task, and returns the header that opens it."""
        # Gold counts towards a refit only once its task has a full crowd.
        (policy_file := self.home.folder.with_name("policy.toml")).write_text("max_labels = 5\n")
        options = "--classes", "cat,dog,fox", "--audit-share", 1, "--policy", policy_file
        token = self.home.run("project", "create", self.home.folder, slug, *options).stdout.strip()
        return {"Authorization": f"Bearer {token}"}

    def sql(self, statement, *values):
        with psycopg.connect(self.home.env["DATABASE_URL"], autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def holding(self, rows, *values):
        """Locks rows, to halt a process at a known step. Gives a function that lists the ports of those who wait."""
        with psycopg.connect(self.home.env["DATABASE_URL"]) as connection:
            assert connection.execute(f"SELECT 1 FROM {rows} FOR NO KEY UPDATE", values or None).fetchall()
            query = "SELECT client_port FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
            yield lambda: [port for (port,) in self.sql(query, connection.info.backend_pid)]

    def at_port(self, port):
        """The machine that has a connection from this port."""
        alive = [each for each in self.all if each.process and each.process.poll() is None]
        (found,) = (
            machine
            for machine in alive
            if any(each.laddr.port == port for each in psutil.Process(machine.process.pid).net_connections())
        )
        return found

    def finish_jobs(self):
        """Waits until only those are left that are meant for later."""
        query = "SELECT 1 FROM jobs_job WHERE state <> 'waiting' OR attempts > 0 OR due_at <= now()"
        wait_for(lambda: not self.sql(query), "the jobs to finish", 300)

    def delete_files_now(self):
        self.sql("UPDATE jobs_job SET due_at = now() WHERE name = 'delete_photo_files' AND state = 'waiting'")
        self.finish_jobs()
