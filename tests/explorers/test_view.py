import json

import plotly.graph_objects as go
import pytest

import lonlab
from lonlab import LonlabError, explore, explorers


def test_widgets_and_choices_stay_synchronized(open_view, swap_search, tour_problem):
    explorer = explore(lambda search, runs: search.run(tour_problem, runs=runs), search=swap_search, runs=[2, 5])
    view = open_view(explorer)
    explorer.wait()
    widgets = {name: input_widget.widget for name, input_widget in view.inputs.items()}
    class_names = [type(widgets[name]).__name__ for name in ("attempts", "rate", "greedy", "runs", "view")]
    assert class_names == ["IntText", "FloatText", "Checkbox", "SelectionSlider", "Dropdown"]
    budget = widgets["max_evaluations"]
    assert (budget.value, budget.placeholder) == ("", "no budget")

    budget.value, widgets["runs"].label = "7", "5"
    assert explorer.trace.runs.evaluations.tolist() == [7] * 5
    assert json.loads(view.state.drawing["figure"])["layout"]["title"] == explorer.figure.layout.title.to_plotly_json()
    assert view.state.drawing["code"] == explorer.code
    explorer.set(max_evaluations=None, attempts=3)
    assert (budget.value, widgets["attempts"].value) == ("", 3)


@pytest.mark.parametrize(("name", "invalid_value"), [("population", "1"), ("max_evaluations", "abc"), ("runs", 0)])
@pytest.mark.parametrize("restore_from_code", [False, True])
def test_error_clears_when_previous_value_is_restored(name, invalid_value, restore_from_code, open_view):
    explorer = explorers.OverlapExplorer(config="3_4_0", runs=2)
    view = open_view(explorer)
    explorer.wait()
    widget = view.inputs[name].widget
    previous_value, widget.value = widget.value, invalid_value
    assert (view.state.status["state"], widget.value) == ("failed", invalid_value)
    assert name in view.state.status["text"]
    if restore_from_code:
        explorer.set(**{name: explorer.choices[name]})
    else:
        widget.value = previous_value
    assert (view.state.status["state"], widget.value) == ("ready", previous_value)


def test_edits_made_during_an_error_apply_once_it_is_corrected(open_view):
    explorer = explorers.OverlapExplorer(config="3_4_0", runs=2)
    view = open_view(explorer)
    view.inputs["runs"].widget.value = 0
    view.inputs["instance"].widget.value = 4
    assert view.state.status["state"] == "failed"
    view.inputs["runs"].widget.value = 3
    assert (explorer.choices["instance"], explorer.lon.runs) == (4, 3)


def test_explorer_recovers_from_failed_step(open_view):
    explorer = explorers.LandscapeExplorer()
    view = open_view(explorer)
    explorer.set(o=9)
    with pytest.raises(LonlabError):
        explorer.wait()
    assert "clique size" in view.state.status["text"]
    explorer.set(k=10)
    assert explorer.landscape.config.k == 10
    assert view.state.status["text"].startswith("16 bits. Optimum")


def test_error_in_user_step_names_function_and_line(open_view):
    def invert(size):
        return 1 / size

    explorer = explore(invert, size=0)
    view = open_view(explorer)
    with pytest.raises(ZeroDivisionError):
        explorer.wait()
    assert view.state.status["text"].startswith("ZeroDivisionError in invert, line")


def test_only_settings_of_selected_search_are_visible(open_view):
    explorer = explorers.RunExplorer("4_4_0", searches=[lonlab.ILS(), lonlab.ILS(flips=2)], runs=3)
    widgets = [open_view(explorer).inputs[name].widget for name in ("ils_flips", "ils2_flips")]
    assert [widget.layout.display for widget in widgets] == [None, "none"]
    explorer.set(search="ils (2)")
    assert [widget.layout.display for widget in widgets] == ["none", None]


@pytest.mark.parametrize("create_options", [range, lambda *bounds: list(range(*bounds))])
def test_dependent_widget_is_updated_in_place(create_options, open_view):
    explorer = explore(
        lambda first: first,
        lambda first, index: go.Figure(layout_title_text=str(index)),
        first=0,
        index=lambda first: create_options(first, first + 3),
    )
    view = open_view(explorer)
    explorer.wait()
    widget = view.inputs["index"].widget
    for first, expected_index in [(10, 10), (9, 10), (0, 2), (1, 2)]:
        explorer.set(first=first)
        assert explorer.figure.layout.title.text == str(expected_index)
        assert view.inputs["index"].widget is widget
        assert int(getattr(widget, "label", widget.value)) == expected_index


def test_click_on_replaced_figure_is_ignored(open_view, trace):
    explorer = explore(trace)
    view = open_view(explorer)
    explorer.wait()
    explorer.set(prune=50)
    explorer.wait()
    view.handle_message({"type": "select", "revision": 1, "panel": 0, "node": 3})
    assert view.state.selection == {}
    view.handle_message({"type": "select", "revision": 2, "panel": 0, "node": 3})
    assert view.state.selection["html"] == explorer.click(3)


def test_snapshot_message_updates_saved_output(open_view, trace, monkeypatch):
    outputs = []
    monkeypatch.setattr("IPython.display.DisplayHandle.update", lambda self, output, raw: outputs.append(output))
    open_view(explore(trace)).handle_message({"type": "snapshot", "url": "data:image/png;base64,AA'>"})
    assert "<img src='data:image/png;base64,AA&#x27;&gt;'" in outputs[0]["text/html"]


def test_figure_is_serialized_once_when_a_choice_is_revisited(open_view, monkeypatch):
    serialized_titles, to_dict = [], go.Figure.to_dict

    def record_title(figure):
        serialized_titles.append(figure.layout.title.text)
        return to_dict(figure)

    monkeypatch.setattr(go.Figure, "to_dict", record_title)
    explorer = lonlab.explore(lambda name: go.Figure(layout_title_text=name), name=["first", "second"])
    view = open_view(explorer)
    for name in ["first", "second", "first"]:
        explorer.set(name=name)
        explorer.wait()
        assert f'"text":"{name}"' in view.state.drawing["figure"]
    assert serialized_titles == ["first", "second"]


def test_figure_that_cannot_be_serialized_shows_an_error(open_view):
    explorer = lonlab.explore(lambda: go.Figure(layout_meta=[object()]))
    view = open_view(explorer)
    with pytest.raises(TypeError):
        explorer.wait()
    assert view.state.status["state"] == "failed"
