import pytest


@pytest.fixture(autouse=True)
def _own_mail(settings, tmp_path):
    settings.EMAIL_FILE_PATH = tmp_path / "mail"
