from tests.drift.conftest import cut, cut_frame  # noqa: F401
