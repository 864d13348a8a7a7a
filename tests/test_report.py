"""The reports in headless Chromium, and results in a notebook."""

import dataclasses
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from helpers import ROOT, learn
from odd_names import AWKWARD, NAMES
from playwright.sync_api import sync_playwright

import gpubn
from gpubn import Edge, Network

pytestmark = pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report, and fails the test on any message in the console or any request."""
    page, faults, report = browser.new_page(viewport={"width": 1300, "height": 1000}), [], tmp_path / "report.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda sent: sent.url.startswith(("data:", report.as_uri())) or faults.append(sent.url))

    def open_report(result, **options):
        result.save(report if isinstance(result, Network) else tmp_path, **options)
        page.goto(report.as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def drawn(page):
    return set(page.evaluate("view.nodes().map((node) => node.data('name'))"))


def column(page, table, number):
    return page.locator(f"#{table} td:nth-child({number})").all_text_contents()


def search(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")


def test_a_run_is_described(show, sample_file):
    network = learn(sample_file, alpha=0.0125)
    page = show(network)
    assert f"{len(network.edge_list)} edges" in page.inner_text(".facts")
    assert {"pc-stable", "0.0125"} < set(page.locator("dd").all_text_contents())
    assert column(page, "phases", 1) == list(network.summary["phases"])
    assert drawn(page) == {*network.edges.source, *network.edges.target}


def test_names_stay_text_and_can_be_found(show):
    page = show(AWKWARD)
    assert drawn(page) == set(page.locator("#matches span").all_text_contents()) == set(NAMES)
    assert page.text_content("#warnings li") == "Mind <b>this</b>."
    assert page.locator("b, i, img").count() == 0
    for name in ("<b>", "007", "β", '"q"', "=1+1", "__proto__"):
        search(page, name)
        assert page.text_content("#subject") == f"Around {name}"
    search(page, "no such gene")
    assert page.text_content("#found") == "0 found"


def test_clicks_lead_to_neighbourhoods(show):
    page = show(AWKWARD)
    page.click("#matches >> text='a,b'")
    assert drawn(page) == {"NA", "007", "a,b", '"q"', "<b>"}
    page.select_option("#steps", "1")
    assert drawn(page) == {"007", "a,b", '"q"'}
    page.click("#view", position=page.evaluate("view.nodes('[name = \"007\"]').renderedPosition()"))
    assert drawn(page) == {"NA", "007", "a,b"} and len(column(page, "edges", 1)) == 2
    page.click("#edges >> text='NA'")
    assert page.text_content("#subject") == "Around NA"
    page.click("#overview")
    assert drawn(page) == set(NAMES)


def test_measures_sort_the_table_and_widen_the_edges(show):
    page, strengths = show(AWKWARD), sorted(AWKWARD.edges.strength.dropna())
    page.click("#edges th >> text=strength")
    assert [*map(float, column(page, "edges", 6))] == pytest.approx(strengths[:15], abs=1e-3)
    page.click("#edges th >> text=strength")
    page.click("text=Next")
    *weakest, empty = column(page, "edges", 6)
    assert [*map(float, weakest)] == pytest.approx(strengths[3::-1], abs=1e-3) and empty == ""
    page.click("#edges th >> text=log_p")
    assert column(page, "edges", 5)[:2] == ["-inf", "-8"]
    widths = page.evaluate("ends.map((_, edge) => view.$id(`edge ${edge}`).width())")
    assert AWKWARD.edges.strength.corr(pd.Series(widths)) > 0.95


def test_twenty_thousand_nodes_are_shown_a_few_at_a_time(show):
    names = [f"g{number}" for number in range(20_000)]
    edges = [Edge(names[i // share], names[i], True) for i in range(600, 20_000) for share in (2, 3, 500)]
    page = show(Network(tuple(names), tuple(edges)))
    assert len(drawn(page)) == 80 and "of 58,200 rows" in page.text_content(".pager")
    page.evaluate("document.getElementById('steps').value = 1")
    search(page, "G19999")
    assert drawn(page) == {"g19999", "g9999", "g6666", "g39"}


def test_networks_in_pieces_or_without_edges(show):
    pairs = Network(tuple(map(str, range(200))), tuple(Edge(str(i), str(i + 1), False) for i in range(0, 200, 2)))
    assert show(pairs).text_content("#subject") == "The largest 20 of 100 connected parts"
    page = show(Network(("a", "b"), ()))
    assert page.text_content("#subject") == "There are no edges"
    search(page, "b")
    assert drawn(page) == {"b"}


def test_the_report_of_modules(show):
    matrix = pd.read_csv(ROOT / "tests" / "stored" / "matrix.tsv.gz", sep="\t", index_col=0).T.add_prefix("<b>")
    network = gpubn.learn_modules(matrix, runs=2, steps=5, tree_steps=120, min_size=3, device="cpu", quiet=True)
    page, (gene, module) = show(network), network.modules.iloc[-1]
    first_figure = page.get_attribute("#figure", "src")
    search(page, gene)
    assert page.text_content("#subject") == f"Module {module}" and gene in page.text_content("#genes")
    assert page.get_attribute("#figure", "src") != first_figure
    assert page.evaluate("figure.decode().then(() => figure.naturalWidth)") > 500
    assert column(page, "regulators", 2) == network.regulators.query("module == @module").regulator[:15].tolist()
    page.check("#all")
    assert f"{len(network.regulators)} rows" in page.text_content(".pager")
    assert page.locator("b").count() == 0
    assert show(network, figures=False).locator("#figure").count() == 0
    assert show(dataclasses.replace(network, regulation=None)).text_content("#subject") == "Module 0"


def test_notebooks_show_the_first_rows_as_text():
    model = AWKWARD.fit(pd.DataFrame({name: ["<i>", "x"] for name in NAMES}))
    for result, first_cells in ((AWKWARD, AWKWARD.edges.source), (model, model.names)):
        shown = ElementTree.fromstring(result._repr_html_())
        assert [row[0].text for row in shown.iterfind(".//tbody/tr")] == list(first_cells[:10])
        assert f"the first 10 of {len(first_cells)}" in shown.findtext(".//caption")
        assert str(result) in shown.findtext(".//strong")


def test_notebooks_show_the_best_genes_as_text():
    matrix = (
        pd.read_csv(ROOT / "tests" / "stored" / "matrix.tsv.gz", sep="\t", index_col=0).T.add_prefix("<b>").fillna(0)
    )
    classes, options = matrix.iloc[:, 7] > matrix.iloc[:, 7].median(), {"device": "cpu", "quiet": True}
    ranked, forest = gpubn.rank_product(matrix, classes, **options), gpubn.random_forest(matrix, classes, **options)
    modules = gpubn.learn_modules(matrix, method="segal", n_modules=3, **options)
    for result, first in (
        (ranked, ranked.top_genes("up")[0]),
        (forest, forest.importance.set_index("gene").mean_decrease_accuracy.idxmax()),
        (modules, modules.modules.gene[0]),
    ):
        assert ElementTree.fromstring(result._repr_html_()).findtext(".//tbody/tr/td") == first
