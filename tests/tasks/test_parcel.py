import pickle

import numpy as np
import pytest

from tcdf.tasks.parcel import packed


@pytest.mark.parametrize("same_machine", [True, False])
def test_a_parcel_arrives_whole_and_a_worker_changes_only_its_own(same_machine):
    values = np.random.default_rng(0).normal(size=(40, 1001))
    contents = {"rows": values, "columns": values.T, "strided": values[:, ::2], "few": values[0, :3]}
    with packed(contents, same_machine=same_machine) as parcel:
        sent = pickle.dumps(parcel)
        first, second = pickle.loads(sent).contents, pickle.loads(sent).contents
    assert (len(sent) < 1000) == same_machine
    first["rows"][:] = 0
    np.testing.assert_equal(second, contents)


def test_the_file_is_private_and_goes_with_the_fan_out(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with packed(np.zeros(10_000), same_machine=True):
        (file,) = tmp_path.rglob("parcel")
        assert file.parent.stat().st_mode & 0o077 == 0
    assert not file.parent.exists()
