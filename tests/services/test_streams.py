import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage_services.errors import ServiceError
from bornage_services.streams import received
from bornage_services.v1.files_pb2 import File


@given(
    st.lists(st.binary(max_size=20), max_size=5), st.lists(st.integers(0, 100)), st.sampled_from([-1, 0, 1])
)
def test_files_arrive_whole_wherever_the_stream_is_cut(tmp_path_factory, contents, cuts, surplus):
    whole, path = b"".join(contents), tmp_path_factory.getbasetemp() / "received"
    sent = whole[:-1] if surplus < 0 else whole + b"!" * surplus
    bounds = [0, *sorted(cuts), 200]
    chunks = (sent[start:end] for start, end in itertools.pairwise(bounds))
    files = received([File(size_bytes=len(each)) for each in contents], [path] * 5, chunks)
    if sent == whole:
        assert [each.read_bytes() for each in files] == contents
    else:
        with pytest.raises(ServiceError, match=r"cut short|more bytes"):
            list(files)
