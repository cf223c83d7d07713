from types import SimpleNamespace

from markdown_it import MarkdownIt

from shelfsight.kubeflow.views import describe


def test_class_names_stay_text_in_the_verdict():
    note = "Hardly found: <b>can</b>, ![tea](x.png), *a_b_*,\n# 茶."
    run = {"verdict": "refused", "version": 2, "model_version": None}
    page = describe(SimpleNamespace(**run, reasons=[], notes=[note], advice=[]))
    assert MarkdownIt().render(page).splitlines() == [
        "<h1>Refused: nothing was pushed</h1>",
        "<p>Version 2 is served.</p>",
        "<h2>Notes</h2>",
        "<ul>",
        "<li>Hardly found: &lt;b&gt;can&lt;/b&gt;, ![tea](x.png), *a_b_*, # 茶.</li>",
        "</ul>",
    ]
