from shelfsight.support.processes import helper, standing_by

WAITS_FOR_INPUT = "json.tool"


def test_a_helper_that_stands_by_is_used_once():
    with standing_by(helper(WAITS_FOR_INPUT)) as early:
        with helper(WAITS_FOR_INPUT) as first, helper(WAITS_FOR_INPUT) as second:
            assert first is early and second is not early
            assert first.poll() is None
        assert None not in (first.poll(), second.poll())


def test_a_helper_that_was_not_needed_ends_and_is_forgotten():
    with standing_by(helper(WAITS_FOR_INPUT)) as early:
        assert early.poll() is None
    assert early.poll() is not None
    with helper(WAITS_FOR_INPUT) as later:
        assert later.poll() is None
