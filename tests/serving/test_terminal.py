import pytest

from shelfsight.support.terminal import printable, printable_lines


@pytest.mark.parametrize("separator", "\n\r\v\f\x1c\x85\u2028\u2029", ids=ascii)
def test_a_name_stays_on_its_line(separator):
    assert printable(f"货{separator}架").splitlines() == [f"货{ascii(separator)[1:-1]}架"]


def test_a_message_keeps_its_lines_and_none_starts_a_new_message():
    message = "photos has errors:\n  a\x1b.jpg\nError: forged"
    assert printable_lines(message) == "photos has errors:\n  a\\x1b.jpg\n  Error: forged"
