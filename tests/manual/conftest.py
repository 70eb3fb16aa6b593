import shutil

import pytest

from tests.manual.inputs import write_inputs, write_results


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def results(originals, tmp_path_factory):
    return write_results(shutil.copytree(originals, tmp_path_factory.mktemp("results"), dirs_exist_ok=True))


@pytest.fixture
def desk(originals, tmp_path):
    """A reader's folder, with scans and the files that go with them."""
    return shutil.copytree(originals, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def later_desk(results, tmp_path):
    """The same, once a scan has been vectorized and corrected."""
    return shutil.copytree(results, tmp_path, dirs_exist_ok=True)
