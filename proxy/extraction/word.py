"""Word documents, with tracked changes accepted, and footnotes at the end."""

import io

import mammoth

from proxy.extraction.formats import Extracted
from proxy.extraction.webpage import markdown_of

_STYLES = "p[style-name='Title'] => h1:fresh"


def read(data: bytes) -> Extracted:
    # A picture keeps its description, and its bytes are never opened.
    described = mammoth.images.img_element(lambda picture: {})
    html = mammoth.convert_to_html(io.BytesIO(data), style_map=_STYLES, convert_image=described)
    return Extracted(markdown_of(html.value))
