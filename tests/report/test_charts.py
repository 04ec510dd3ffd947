import numpy as np
import pytest

from sinospect.report.charts import Series, chart, panels


def test_each_form_is_drawn_where_its_values_say():
    _, (axes,) = panels(1)
    Series("bars", [0, 1, 3], [5, 2]).draw(axes, "red")
    Series("marks", [2.5]).draw(axes, "red")
    assert axes.patches[0].get_data().edges.tolist() == [0, 1, 3]
    assert axes.collections[0].get_segments()[0][:, 0].tolist() == [2.5, 2.5]


@pytest.mark.parametrize("values", [[], [np.nan, np.inf]])
def test_a_chart_of_next_to_nothing_is_still_a_figure(values):
    figure = chart([Series("dots", values, values, "a"), Series("marks", [])], "x<", "y")
    assert 'src="data:image/png;base64,' in figure
    assert 'alt="y by x&lt;"' in figure
