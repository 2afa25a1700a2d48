"""Which rows belong together, in a split by text and in the verdict: those of one group or one text."""

import math

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rashomon.data.seen import text_numbers

MAX_JOINED = 20
"""The most documents that shared texts may join. In a small corpus, a tenth of its documents."""


def joined_groups(rows: pd.DataFrame) -> pd.Series:
    """Each row's group, once groups that share a text are joined under the first of their names.

    A document is a group of several texts. A stock sentence such as "Thanks." would join most documents,
    and leave nothing to split or resample. So where too many hang together, the texts that are most widely
    shared among them join none.
    """
    group, names = pd.factorize(rows["group"], sort=True)
    text = text_numbers(rows["text"])
    # A graph whose nodes are the groups and then the texts, with a link from each group to its texts.
    nodes = len(names) + text.max(initial=-1) + 1
    links = pd.DataFrame({"group": group, "text": len(names) + text})[text >= 0]
    links = links.drop_duplicates()
    is_document = np.bincount(links["group"], minlength=nodes) > 1
    links["from_document"] = is_document[links["group"]]
    links["documents"] = links.groupby("text")["from_document"].transform("sum")
    limit = min(MAX_JOINED, math.ceil(is_document.sum() / 10))

    # Cut the links of stock sentences until no component holds too many documents.
    while True:
        graph = sparse.coo_array((np.ones(len(links)), (links["group"], links["text"])), shape=(nodes, nodes))
        component = connected_components(graph, directed=False)[1]
        of_link = component[links["group"]]
        too_large = np.bincount(component, weights=is_document)[of_link] > limit
        if not too_large.any():
            break
        widest = links["documents"].groupby(of_link).transform("max")
        is_stock = too_large & links["from_document"] & (2 * links["documents"] > widest)
        links = links[~is_stock]

    first_node = np.unique(component, return_index=True)[1]
    return pd.Series(names.take(first_node[component[group]]), rows.index)
