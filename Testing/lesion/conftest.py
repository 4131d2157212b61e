import pytest

from lesion_uda.pipeline import compare, segment
from lesion_uda.preprocessing.scan import prepare
from lesion_uda.settings import Settings
from lesion_uda.training.cases import labelled


@pytest.fixture(scope="session")
def clean(head):
    return segment(head["flair"], Settings("none"))


@pytest.fixture(scope="session")
def scan(head):
    return prepare(head["flair"], head["brain"])


@pytest.fixture(scope="session")
def example(scan, head):
    return labelled(scan, head["lesion"], "phantom")


@pytest.fixture(scope="session")
def change(visits):
    return compare(visits[0]["flair"], visits[1]["flair"], Settings("none"))
