"""The bucket or the database goes away under a running site, and comes back."""

import uuid
from urllib.parse import urlsplit

import psycopg
from support.site_load import record_form, signed_in
from support.sites import photo, wait_for

LABEL = {"task": "t", "worker": "w", "label": "cat"}


def test_without_the_bucket_only_photos_fail(machines, s3, tmp_path):
    site = machines()
    headers, (web, worker) = site.project("pets"), site.start(webs=1, workers=1)
    kept, deleted, late = (str(uuid.uuid4()) for _ in range(3))
    with signed_in(site.sessions[0], web.url) as client:
        for shade, record in enumerate((kept, deleted)):
            assert client.post("/submit/", **record_form(record, photo(shade).read())).status_code == 302
        ((number,),) = site.sql("SELECT id FROM records_photo WHERE record_id = %s", kept)
        before = client.get(f"/photos/{number}/full.jpg").content
        s3.kill()
        try:
            refused = client.post("/submit/", **record_form(late, photo(2).read()))
            assert refused.status_code == 503
            assert all(words in refused.text for words in ("cannot be stored just now", "57.1, -2.1", late))
            assert client.post("/submit/photos/", files={"files": photo(2)}).status_code == 503
            for reply in (client.get(f"/photos/{number}/full.jpg"), client.post("/account/download/")):
                assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
                assert "cannot reach its photo store" in reply.text
                assert s3.endpoint not in reply.text
            assert [client.get(path).status_code for path in ("/", "/healthz", "/healthz?photos")] == [200, 200, 503]
            assert client.post("/api/v1/projects/pets/labels", json=LABEL, headers=headers).status_code == 200
            assert client.post(f"/records/{deleted}/delete/").status_code == 302
            site.sql("UPDATE jobs_job SET due_at = now() WHERE name = 'delete_photo_files'")
            wait_for(lambda: "StoreError" in worker.log.read_text(), "the deletion to fail")
            for command in (["backup", site.home.folder, "-o", tmp_path / "b.zip"], ["work", site.home.folder]):
                assert "Check that the service is running" in site.home.run(*command, code=2).stderr
            assert not (tmp_path / "b.zip").exists()
        finally:
            s3.start()
        wait_for(lambda: client.get("/healthz?photos").status_code == 200, "the bucket")
        assert client.get(f"/photos/{number}/full.jpg").content == before
        assert client.post("/submit/", **record_form(late, photo(2).read())).status_code == 302
    site.delete_files_now()
    assert sorted(site.sql("SELECT record_id::text FROM records_photo")) == sorted([(kept,), (late,)])
    assert len(s3.files(site.home)) == 2 * 2 + 1
    assert not any(word in each.log.read_text() for each in site.all for word in ("Traceback", s3.secret))


def test_without_the_database_all_is_refused_and_nothing_is_lost(machines, postgres):
    site = machines()
    headers, (web, worker) = site.project("pets"), site.start(webs=1, workers=1)
    name, early, late = urlsplit(site.home.env["DATABASE_URL"]).path[1:], str(uuid.uuid4()), str(uuid.uuid4())
    with signed_in(site.sessions[0], web.url) as client, psycopg.connect(postgres, autocommit=True) as server:
        site.inbox.stall()
        assert client.post("/submit/", **record_form(early, photo(1).read())).status_code == 302
        wait_for(lambda: site.inbox.stalled, "a job to be under way")
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", [name])
        site.inbox.release.set()
        for reply in (client.get("/"), client.post("/submit/", **record_form(late, photo(2).read()))):
            assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
            assert "cannot reach its database" in reply.text
        assert client.get("/no/such/page").status_code == 503
        assert client.get("/healthz").status_code == 503
        refused = client.post("/api/v1/projects/pets/labels", json=LABEL, headers=headers)
        assert (refused.status_code, "Send the request again" in refused.json()["detail"]) == (503, True)
        assert "cannot be opened" in site.home.run("work", site.home.folder, code=2).stderr
        wait_for(lambda: "will try again" in worker.log.read_text(), "the worker to notice")

        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert client.get("/healthz").status_code == 200
        assert client.post("/submit/", **record_form(late, photo(2).read())).status_code == 302
        stored = client.post("/api/v1/projects/pets/labels", json=LABEL, headers=headers)
        assert stored.headers["Labels-Stored"] == "1"
    # The kill tests wait out a lease, so this one need not.
    site.sql("UPDATE jobs_job SET due_at = now() WHERE arguments->>'record' = %s", early)
    site.finish_jobs()
    assert set(site.inbox.headers("Message-ID")) == {f"<{uuid.UUID(each).hex}@localhost>" for each in (early, late)}
    assert "Traceback" not in worker.log.read_text()
