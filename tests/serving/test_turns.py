"""The rules for who is refused and who runs, with the documented limits."""

from contextlib import ExitStack

import pytest

from shelfsight.serving.admission import Admission, Overloaded
from shelfsight.serving.turns import CallerLeft, Turns

MILLION = 10**6


def starts_at_once(turns, megapixels):
    patience = iter([True, True])  # One look before the wait, and one after it.
    try:
        with turns.take(megapixels * MILLION, lambda: next(patience, False)):
            return True
    except CallerLeft:
        return False


def test_a_phones_photo_runs_beside_the_largest_image_and_a_second_large_one_waits():
    turns = Turns(4)
    with turns.take(100 * MILLION):
        assert [starts_at_once(turns, size) for size in (12, 48, 100)] == [True, False, False]
    assert starts_at_once(turns, 500)


def test_others_pass_a_waiting_image_only_in_the_room_that_it_will_not_need():
    turns, passed = Turns(4), []

    def while_waiting():
        if not passed:
            passed.extend(starts_at_once(turns, size) for size in (12, 48))
        return False

    with turns.take(48 * MILLION), pytest.raises(CallerLeft):  # noqa: SIM117
        with turns.take(100 * MILLION, while_waiting):
            pass
    assert passed == [True, False]


def test_one_runs_while_a_version_loads():
    turns = Turns(2)
    with turns.take(1):
        with turns.narrowed():
            assert not starts_at_once(turns, 1)
        assert starts_at_once(turns, 1)


def test_large_images_are_refused_by_their_pixels_and_shut_out_no_small_one():
    admission = Admission()
    with ExitStack() as stack:
        for size in [100] * 8 + [12] * 20:
            stack.enter_context(admission.image(size * MILLION))
        with pytest.raises(Overloaded, match="large images"):
            stack.enter_context(admission.image(17 * MILLION))
    with admission.image(100 * MILLION):
        pass


def test_open_bytes_are_bounded():
    admission = Admission()
    with admission.request(179 << 20), pytest.raises(Overloaded), admission.request(2 << 20):
        pass
    with admission.request(180 << 20):
        pass
