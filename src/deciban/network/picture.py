"""A network as boxes and arcs, for `views.graph` to draw."""

from typing import TYPE_CHECKING

import numpy as np

from deciban.files import StrPath
from deciban.network.findings import Findings, Likelihoods, encode
from deciban.views.graph import Box, save_graph

if TYPE_CHECKING:
    from deciban.network.network import Network


def draw(network: "Network", path: StrPath, given: Findings, soft: Likelihoods, do: Findings) -> None:
    marginals = network.query(given=given, soft=soft, do=do).marginals
    marks = dict.fromkeys(np.flatnonzero(encode(network, given) >= 0).tolist(), "observed")
    marks |= {network.index(name): "soft" for name in soft or ()}
    marks |= {network.index(name): "set" for name in do or ()}
    boxes = [
        Box(name, list(bars.items()), marks.get(at, "")) for at, (name, bars) in enumerate(marginals.items())
    ]
    families = (network.do(do) if do else network).families
    save_graph(boxes, [(parent, child) for *parents, child in families for parent in parents], path)
