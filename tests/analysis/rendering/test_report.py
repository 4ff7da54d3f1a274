"""The page: self-contained, and safe with any names."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from support import fit, raw_problem

from spark_rotforest import InputError
from spark_rotforest.sklearn import LocalLinearForestRegressor, RotationForestMultiLabelClassifier

NAMES = ["<script>x</script>", "$a^$ & </svg>", "_売上\x1b[0m"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=NAMES)
    y = pd.Series(np.array(NAMES)[X.to_numpy().argmax(axis=1)], name="<b>kind</b>")
    evaluation = fit(X.assign(level=y), y).evaluate(X.assign(level=y), y)
    evaluation.save_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert not {"script", "b", "link", "img"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert page.tags.count("svg") == 7
    assert min(page.texts.count(name) for name in NAMES[:2]) > 4
    assert "\x1b" not in str(evaluation) + "".join(page.texts)
    with pytest.raises(InputError, match="overwrite=True"):
        evaluation.save_html(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("model", "title"),
    [(LocalLinearForestRegressor(3), "Residuals"), (RotationForestMultiLabelClassifier(3), "By label")],
)
@pytest.mark.parametrize("n_rows", [1, 100])
def test_every_task_shows_in_a_notebook(model, title, n_rows):
    X, y = raw_problem(model._spec.task)
    assert title in Page(model.fit(X, y).evaluate(X[:n_rows], y[:n_rows])._repr_html_()).texts
