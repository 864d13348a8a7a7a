"""A model as pgmpy's objects, which do the inference."""

from typing import Any

from gpubn.errors import SetupError
from gpubn.results.model import Model


def to_pgmpy(model: Model) -> Any:
    try:
        from pgmpy.factors.continuous import LinearGaussianCPD
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork
    except ImportError as error:
        raise SetupError(f"to_pgmpy() needs pgmpy ({error}). Install gpubn with its pgmpy extra.") from None

    theirs = LinearGaussianBayesianNetwork() if model.gaussians else DiscreteBayesianNetwork()
    theirs.add_nodes_from(model.names)
    # Parents first, so that its search for a cycle at each arc ends at once.
    children = (model.nodes[number] for number in model.order())
    theirs.add_edges_from([(parent, child.name) for child in children for parent in model.parents(child)])
    for node in model.gaussians:
        theirs.add_cpds(
            LinearGaussianCPD(node.name, [node.intercept, *node.coefficients], node.sd, model.parents(node))
        )
    for table in model.tables:
        *given, n_levels = table.probabilities.shape
        states = {each.name: list(each.levels) for each in (table, *(model.tables[at] for at in table.parents))}
        columns = table.probabilities.reshape(-1, n_levels).T
        theirs.add_cpds(TabularCPD(table.name, n_levels, columns, model.parents(table), given, states))
    return theirs
