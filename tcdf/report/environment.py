"""The templates of the report and the index, with the filters that they use."""

from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from tcdf.drift.clock import spoken
from tcdf.drift.sentences import cost_text
from tcdf.wording import counted, listed, shown


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tcdf.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(spoken=spoken, shown=shown, listed=listed, counted=counted, cost=cost_text)
    environment.globals.update(embedded=_embedded)
    return environment.get_template(name)


def _embedded(path: str) -> Markup:
    """One of this package's files, as it is. A minified script is no template."""
    return Markup(files("tcdf.report").joinpath(path).read_text(encoding="utf-8"))
