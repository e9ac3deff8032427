import pytest

from commands import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
