"""Fill in the templates."""

import jinja2

from pemfc_embedded import __version__
from pemfc_embedded.export import constants, text
from pemfc_embedded.export.family import Family
from pemfc_embedded.export.resources import TEMPLATES

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    undefined=jinja2.StrictUndefined,
    autoescape=jinja2.select_autoescape(["xml.j2"]),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters.update(
    plain=text.plain,
    c_string=text.c_string,
    c_float=text.c_float,
    markdown=text.markdown,
    c_type=constants.c_type_of,
    c_values=constants.c_values,
)


def render(template: str, family: Family, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(
        family=family, name=family.name, NAME=family.name.upper(), version=__version__, **values
    )
