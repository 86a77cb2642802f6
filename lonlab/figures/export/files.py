"""Save figures as HTML pages and images, with their provenance in the metadata."""

import json
import re
from html import escape
from importlib.metadata import version
from io import BytesIO
from typing import Literal

import plotly.graph_objects as go
from plotly.utils import PlotlyJSONEncoder

from lonlab._base.files import PathLike, as_path, write_files
from lonlab.errors import LonlabError, require_choice
from lonlab.figures.export.browser import render_image
from lonlab.figures.export.print_layout import PIXELS_PER_INCH, build_print_figure, parse_size
from lonlab.figures.provenance import add_notebook_parameters
from lonlab.figures.text import convert_to_plain_text
from lonlab.figures.theme import WIDTH, require_figure

IMAGE_FORMATS = ("svg", "pdf", "png")
PLOTLY_CONFIG = {"displaylogo": False, "showSendToCloud": False, "responsive": True}
Size = Literal["column", "page"] | float | None
_CSS_PIXELS_PER_INCH, _PNG_DOTS_PER_INCH = 96, 600
_FILE_HEADERS = (
    rb'<!doctype html>(<[^>]*>){4}[^<]*</title><meta name="provenance" content="[^"]*&quot;lonlab&quot;: ',
    rb'<svg[^>]*><title>[^<]*</title><metadata>[^<]*"lonlab": ',
    rb'\x89PNG.{0,4096}?tEXtDescription\0[^\0]*"lonlab": ',
)


def save_figure(figure: go.Figure, path: PathLike, size: Size = None, *, overwrite: bool = False) -> None:
    """Save a figure as a self-contained HTML page, or with Chrome as an image.

    The file's metadata holds the title, and all of `figure.layout.meta` as JSON: in the PDF's Subject, the PNG's
    Description, the SVG's ``<metadata>`` or the page's ``<meta name="provenance">``. A chart puts its table's seed and
    number of instances there, and a LON figure its search's seed and runs. You can add your own keys.

    Parameters
    ----------
    figure
        Any plotly figure.
    path
        Its suffix selects the format: .html, .svg, .pdf or .png.
    size
        For a paper: "column" (3.3 inches wide), "page" (6.5 inches) or a width in inches. The figure is laid out
        again for that width, with text of at least 7 points and without its heading. A PNG has 600 dots per inch.
        A figure with a slider is saved at its first step, without the slider. By default the size is as on screen.
    overwrite
        Whether to replace a file that is not a figure saved by lonlab.

    Examples
    --------
    >>> import lonlab, pathlib, tempfile
    >>> figure = lonlab.plot(lonlab.exact_lon(lonlab.generate("2_4_0")))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     lonlab.save_figure(figure, pathlib.Path(directory, "lon.html"))
    """
    require_figure("figure", figure)
    content = export_figure(figure, as_path(path).suffix.lower().removeprefix("."), size)
    write_files({as_path(path): content}, overwrite, is_own_output=_is_saved_figure)


def save_html(figure: go.Figure, path: PathLike, overwrite: bool = False) -> None:
    """Save `figure` as HTML, whatever the suffix of `path`. `overwrite` is as for `save_figure`."""
    write_files({as_path(path): export_figure(figure, "html")}, overwrite, is_own_output=_is_saved_figure)


def _is_saved_figure(content: bytes) -> bool:
    """Return whether the file's own metadata is lonlab's. A document that only embeds a figure does not count."""
    if not content.startswith(b"%PDF"):
        return any(re.match(header, content, re.DOTALL) for header in _FILE_HEADERS)
    from pypdf import PdfReader

    try:
        return dict(PdfReader(BytesIO(content)).metadata or {}).get("/Creator") == "lonlab"
    except Exception:  # pypdf raises many types for a damaged or encrypted file
        return False


def export_figure(figure: go.Figure, file_format: str, size: Size = None) -> bytes:
    """Return the content that `save_figure` writes to a file with the suffix `file_format`."""
    require_choice("figure format", file_format, ("html", *IMAGE_FORMATS))
    title, provenance = convert_to_plain_text(figure.layout.title.text), _serialize_provenance(figure)
    if file_format == "html":
        if size is not None:
            raise LonlabError(f"size={size!r} applies only to .pdf, .svg and .png, not to .html")
        return _build_html(figure, title, provenance).encode()
    if size is None:
        image, dpi, width_in_points = render_figure(figure, file_format), 2 * _CSS_PIXELS_PER_INCH, None
    else:
        inches = parse_size(size)
        print_figure = build_print_figure(figure, inches)
        width, height = print_figure["layout"]["width"], print_figure["layout"]["height"]
        dpi = _PNG_DOTS_PER_INCH if file_format == "png" else _CSS_PIXELS_PER_INCH
        image = render_image(print_figure, file_format, width, height, dpi / PIXELS_PER_INCH)
        width_in_points = 72 * inches
    if file_format == "png":
        return _add_png_metadata(image, title, provenance, dpi)
    if file_format == "svg":
        return _add_svg_metadata(image, title, provenance)
    return _add_pdf_metadata(image, title, provenance, width_in_points)


def render_figure(figure: go.Figure, image_format: str, scale: float = 2) -> bytes:
    """Return the image of `figure` as on screen, without metadata."""
    width, height = figure.layout.width or WIDTH, figure.layout.height or 500
    return render_image(figure.to_dict(), image_format, width, height, scale if image_format == "png" else 1)


def _build_html(figure: go.Figure, title: str, provenance: str) -> str:
    """Return a page that includes plotly.js, so that it works offline."""
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{escape(title or "Figure")}</title>'
        f'<meta name="provenance" content="{escape(provenance)}"></head><body style="max-width:960px;margin:2em auto">'
        f"{figure.to_html(config=PLOTLY_CONFIG, full_html=False, div_id='figure')}</body></html>"
    )


def _serialize_provenance(figure: go.Figure) -> str:
    fields = add_notebook_parameters(figure.layout.meta, {})
    fields |= {"note": note} if (note := convert_to_plain_text(figure.layout.title.subtitle.text)) else {}
    return json.dumps(fields | {"lonlab": version("lonlab")}, cls=PlotlyJSONEncoder)


def _add_svg_metadata(image: bytes, title: str, provenance: str) -> bytes:
    root_tag, _, rest = image.partition(b">")
    return root_tag + f"><title>{escape(title)}</title><metadata>{escape(provenance, False)}</metadata>".encode() + rest


def _add_png_metadata(image: bytes, title: str, provenance: str, dpi: int) -> bytes:
    from PIL import Image, PngImagePlugin

    text_chunks, buffer = PngImagePlugin.PngInfo(), BytesIO()
    text_chunks.add_text("Title", title)
    text_chunks.add_text("Description", provenance)
    Image.open(BytesIO(image)).save(buffer, "png", pnginfo=text_chunks, dpi=(dpi, dpi))
    return buffer.getvalue()


def _add_pdf_metadata(image: bytes, title: str, provenance: str, width_in_points: float | None) -> bytes:
    from pypdf import PdfWriter

    writer, buffer = PdfWriter(clone_from=BytesIO(image)), BytesIO()
    writer.metadata = {"/Title": title, "/Subject": provenance, "/Creator": "lonlab"}
    if width_in_points:  # Chrome rounds the page up
        writer.pages[0].mediabox.right = width_in_points
    writer.write(buffer)
    return buffer.getvalue()
