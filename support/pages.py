"""Self-contained HTML pages, with no script. Their templates share those of this package."""

from collections.abc import Callable
from typing import Any

import jinja2

from shelfsight.support.phrases import counted
from shelfsight.support.terminal import printable
from shelfsight.support.web_fonts import font_face_rules

_CROWD = 8  # Boxes on a photo. With no script, nothing else keeps their labels apart.


def render(package: str, template: str, filters: dict[str, Callable], **values: Any) -> str:
    """`template` lies in the folder `templates` of `package`."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(list(map(jinja2.PackageLoader, (package, __package__)))),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        filters, counted=counted, score="{:.3f}".format, percent="{:.0%}".format
    )
    environment.globals["crowd"] = _CROWD
    page = environment.get_template(template).render(values)
    return page.replace("<style>", f"<style>{font_face_rules(page)}", 1)
