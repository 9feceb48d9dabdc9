"""One suite for every database: a test that asks for `url` or `journal` runs on SQLite and on Postgres."""

from pathlib import Path

import pytest

from sgr_core.journal import open_journal
from tests.cluster.services import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    if request.param == "sqlite":
        return "sqlite:///journal.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def opened():
    """Opens journals, each an owner of its own, and closes them after the test."""
    journals = []

    def open_one(url):
        journals.append(open_journal(url, Path.cwd()))
        return journals[-1]

    yield open_one
    for journal in journals:
        journal.close()


@pytest.fixture
def journal(opened, url):
    return opened(url)
