"""The widgets of a displayed explorer, synchronized with its session."""

import time
import traceback
from html import escape
from typing import Any

import ipywidgets
from IPython.display import DisplayHandle, display

from lonlab.errors import LonlabError
from lonlab.explorers.canvas import Canvas, CanvasState
from lonlab.explorers.kernel_events import subscribe_to_kernel
from lonlab.explorers.pipeline_result import PipelineResult
from lonlab.explorers.session import Session
from lonlab.explorers.widgets import InputWidget
from lonlab.figures.text import format_quantity

_PROGRESS_INTERVAL_SECONDS = 0.2
# A saved widget is a reference into the kernel. After the kernel ends, JupyterLab renders it as an error.
_HIDE_WIDGET_ERROR_CSS = (
    ".jp-OutputArea-child:has(.lonlab-snapshot) + .jp-OutputArea-child:not(:has(.lonlab-explorer)) {display: none}"
)


class View:
    """One display of an explorer. `run_hint` tells the reader how to restart it without a kernel."""

    def __init__(self, session: Session, run_hint: str) -> None:
        self._session, self._run_hint = session, run_hint
        self._result: PipelineResult | None = None  # the one on display
        self._revision, self._next_progress_time, self._is_updating = 0, 0.0, False
        self.state = CanvasState()
        self.inputs = {name: InputWidget(input, self._handle_edit) for name, input in session.pipeline.inputs.items()}
        groups = {input.group for input in session.pipeline.inputs.values() if input.group}
        self._headings = {group: ipywidgets.HTML(escape(group)).add_class("lonlab-heading") for group in groups}
        self._main_box = ipywidgets.HBox().add_class("lonlab-controls")
        self._folded_box = ipywidgets.HBox().add_class("lonlab-controls").add_class("lonlab-folded")
        self._toggle = ipywidgets.ToggleButton(description="More settings", layout={"width": "auto"})
        canvas = Canvas(state_id=self.state.model_id, run_hint=run_hint)
        self._root = ipywidgets.VBox([self._main_box, self._folded_box, canvas]).add_class("lonlab-explorer")
        self._toggle.observe(lambda _: self.update_widgets(), "value")
        self.state.on_msg(lambda _, message, buffers: self.handle_message(message))
        self._snapshot = DisplayHandle()
        self._snapshot.display(self._render_snapshot(""), raw=True)
        session.add_view(self)
        display(self._root)
        subscribe_to_kernel(on_rerun=self.close, on_interrupt=session.cancel_jobs)

    def close(self) -> None:
        self._session.remove_view(self)
        for input_widget in self.inputs.values():
            input_widget.close()
        for widget in (self._root, *self._root.children, *self._headings.values(), self._toggle, self.state):
            widget.close()
            widget.layout.close()

    def update_widgets(self) -> None:
        with self._session.lock:
            self._is_updating = True  # these changes of widget values are not user edits
            try:
                self._update_inputs()
            finally:
                self._is_updating = False
            with self.state.hold_sync():
                self._update_drawing()
                self._update_status()

    def show_progress(self, finished_count: int, run_count: int) -> None:
        with self._session.lock:
            if self.state.status["state"] == "working" and time.monotonic() > self._next_progress_time:
                self._next_progress_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
                text = f"{finished_count:,} of {format_quantity(run_count, 'run')}"
                self.state.status = {"state": "working", "text": text, "fraction": finished_count / run_count}

    def show_node(self, result: PipelineResult, panel: int, node: int, html: str) -> None:
        with self._session.lock:
            if result is self._result:
                selection = {"revision": self._revision, "panel": panel, "node": node, "html": html}
                self.state.selection = selection | {"nodeCount": len(list(result.lons.values())[panel])}
                self._update_status()  # clears the error of a previous click

    def handle_message(self, message: dict[str, Any]) -> None:
        """Handle a message from canvas.js."""
        match message:
            case {"type": "select", "revision": revision, "panel": panel, "node": node}:
                with self._session.lock:
                    result = self._result if revision == self._revision else None  # the figure may have been replaced
                if result is not None and result.lons:
                    try:
                        self._session.select_node(result, panel, node)
                    except Exception as error:  # JupyterLab does not display errors of message handlers
                        self._show_error(error)
            case {"type": "deselect"}:
                self.state.selection = {}
            case {"type": "plotly"}:
                self.state.send_plotly()
            case {"type": "cancel"}:
                self._session.cancel_jobs()
            case {"type": "retry"}:
                self._session.start_job()
            case {"type": "snapshot", "url": image_url}:
                self._snapshot.update(self._render_snapshot(image_url), raw=True)

    def _render_snapshot(self, image_url: str) -> dict[str, str]:
        """Return an ordinary output, which is saved with the notebook and hidden while the explorer is live."""
        image = f"<img src='{escape(image_url)}' alt='The last figure of the explorer'>" if image_url else ""
        html = (
            f"<div class='lonlab-snapshot lonlab-snapshot-{self.state.model_id}'>"
            f"<style>{_HIDE_WIDGET_ERROR_CSS}</style><p><i>{escape(self._run_hint)}</i></p>{image}</div>"
        )
        return {"text/html": html, "text/plain": self._run_hint}

    def _handle_edit(self, name: str, choice: object) -> None:
        with self._session.lock:
            if not self._is_updating:
                self._session.apply_edit(name, choice)

    def _update_inputs(self) -> None:
        """Hide inactive widgets instead of removing them: a box rebuilds changed children, which lose the focus."""
        session = self._session
        choices, options = session.choices | session.rejected_edits, session.result.options if session.result else {}
        active = [input for input in session.list_active_inputs() if not input.get_options or input.name in options]
        active_names, active_groups = {input.name for input in active}, {input.group for input in active}
        main_widgets: list[ipywidgets.Widget] = []
        folded_widgets: list[ipywidgets.Widget] = []
        for name, input in session.pipeline.inputs.items():
            input_widget, siblings = self.inputs[name], folded_widgets if input.folded else main_widgets
            input_widget.set_options(options.get(name, input.options))
            if name in active_names:
                input_widget.set_choice(choices[name])
            _set_visible(input_widget.widget, name in active_names)
            if input.group and self._headings[input.group] not in siblings:
                siblings.append(self._headings[input.group])
            siblings.append(input_widget.widget)
        for group, heading in self._headings.items():
            _set_visible(heading, group in active_groups)
        _set_visible(self._toggle, any(input.folded for input in active))
        _set_visible(self._folded_box, self._toggle.value)
        self._main_box.children, self._folded_box.children = [*main_widgets, self._toggle], folded_widgets

    def _update_drawing(self) -> None:
        result = self._session.result
        if result is not None and result is not self._result:
            code = self._session.format_code(result)
            self._result, self._revision = result, self._revision + 1
            self.state.drawing = {"revision": self._revision, "figure": result.figure_json, "code": code}

    def _update_status(self) -> None:
        job, result = self._session.job, self._result
        if error := self._session.edit_error or (job and job.error):
            self._show_error(error)
        elif job is None or job.is_cancelled:
            self.state.status = {"state": "stopped", "text": "Stopped." + self._get_stale_notice()}
        elif result is not None and job.result is result:
            click_hint = "Click a node to inspect it." if result.lons else ""
            self.state.status = {"state": "ready", "text": result.caption or click_hint}
        else:
            compile_notice = " The first search after installation must be compiled." if result is None else ""
            self.state.status = {"state": "working", "text": "Working…" + compile_notice}

    def _show_error(self, error: Exception) -> None:
        text = str(error)
        if not isinstance(error, LonlabError):
            frame = traceback.extract_tb(error.__traceback__)[-1]
            text = f"{type(error).__name__} in {frame.name}, line {frame.lineno}: {error}"
        self.state.status = {"state": "failed", "text": f"{text[:2000].rstrip('.')}.{self._get_stale_notice()}"}

    def _get_stale_notice(self) -> str:
        return "" if self._result is None else " The figure shows the last completed result."


def _set_visible(widget: ipywidgets.DOMWidget, is_visible: bool) -> None:
    widget.layout.display = None if is_visible else "none"
