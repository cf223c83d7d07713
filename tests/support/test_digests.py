import pytest

from shelfsight.support import digests

MODULE = '''
"""A module."""
RATE = 0.1  # A comment.
"""An attribute's docstring."""

class Head:
    """A class."""

    def loss(self, boxes, name="l1"):
        """A method."""
        if boxes:
            boxes = sum([RATE, 1])
            print(f"{name} " "# loss")
        return boxes
'''
PAGE = "<p>{{ name }}</p>"


@pytest.fixture
def digest_of(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "PACKAGE_ROOT", tmp_path)
    (tmp_path / "part/templates").mkdir(parents=True)

    def digest_of(module=MODULE, page=PAGE):
        (tmp_path / "part/head.py").write_text(module)
        (tmp_path / "part/templates/page.html").write_text(page)
        return digests.source_digest("part")

    return digest_of


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# A comment.", "# Another,\n# on two lines."),
        ("A module.", "A head."),
        ("An attribute's", "A constant's"),
        ('"""A class."""', ""),
        ("A method.", "The loss.\n\n        With details."),
        ("[RATE, 1]", "[\n  (RATE),\n  1,\n]"),
        ('"l1"', "'l1'"),
        ('" "# loss', "# loss"),
        ("\n", "\r\n"),
    ],
)
def test_words_and_layout_leave_the_digest_alone(digest_of, old, new):
    assert old in MODULE
    assert digest_of(MODULE.replace(old, new)) == digest_of()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.1", "0.2"),
        ("1]", "1.0]"),
        ('"l1"', '"l2"'),
        ("# loss", "# gain"),
        ("    print", "print"),
        ("sum", "max"),
    ],
)
def test_any_change_of_code_changes_it(digest_of, old, new):
    assert digest_of(MODULE.replace(old, new)) != digest_of()


def test_a_template_or_a_new_module_changes_it(digest_of, tmp_path):
    before = digest_of()
    assert digest_of(page=PAGE + " ") != before
    (tmp_path / "part/backbone.py").write_text("WIDTH = 8")
    assert digest_of() != before
