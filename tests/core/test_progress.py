import pytest

from bellmark.core.progress import progress


def fail_in_a_task(cause):
    with progress("Working"):
        raise SystemError("returned a result with an exception set") from cause


def test_ctrl_c_that_numba_reports_as_another_error_is_ctrl_c_again():
    inner = SystemError()
    inner.__cause__ = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        fail_in_a_task(inner)


def test_any_other_system_error_is_left_as_it_is():
    with pytest.raises(SystemError):
        fail_in_a_task(ValueError())
