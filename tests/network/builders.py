"""Small networks that several tests share."""

from pathlib import Path

import numpy as np

from deciban.network import Network, Node

EXAMPLES = Path(__file__).parents[2] / "examples"
CAR = EXAMPLES / "car.yaml"
DENTIST = EXAMPLES / "dentist.yaml"


def binary(name, table, *parents):
    return Node(name, ("0", "1"), parents, np.array(table, float))


def copying(name, parent, fidelity=1.0):
    return binary(name, [[fidelity, 1 - fidelity], [1 - fidelity, fidelity]], parent)


def random_network(seed):
    """A network, declared in no special order, and findings that are possible in it."""
    random, nodes = np.random.default_rng(seed), []
    for place in range(random.integers(2, 8)):
        parents = [nodes[at] for at in random.permutation(place)[: random.integers(4)]]
        states = tuple("abcd"[: random.integers(2, 5)])
        table = random.dirichlet(np.ones(len(states)), [len(parent.states) for parent in parents])
        nodes.append(Node(f"v{place}", states, tuple(parent.name for parent in parents), table))
    given = {node.name: str(random.choice(node.states)) for node in nodes[1:] if random.random() < 0.4}
    return Network([nodes[at] for at in random.permutation(len(nodes))]), given


def hub_network(seed):
    """A dense core with many leaves, so that large buckets have small children; and findings."""
    random, nodes = np.random.default_rng(seed), []
    for place in range(11):
        in_core = place < 5
        chosen = random.permutation(place)[: place if in_core else random.integers(1, 3)]
        parents, states = [nodes[at] for at in chosen], tuple("abc"[: 3 if in_core else 2])
        table = random.dirichlet(np.ones(len(states)), [len(parent.states) for parent in parents])
        nodes.append(Node(f"v{place}", states, tuple(parent.name for parent in parents), table))
    return Network(nodes), {node.name: "a" for node in nodes[5:] if random.random() < 0.3}


def xor_network():
    different = {"states": [0, 1], "parents": ["B", "C"], "function": lambda b, c: int(b != c)}
    rows = [{"when": {"A": 0}, "then": [0.9, 0.1]}, {"when": {"A": 1}, "then": [0.1, 0.9]}]
    copy = {"states": [0, 1], "parents": ["A"], "rows": rows}
    return Network({"A": {"probabilities": {0: 0.5, 1: 0.5}}, "B": copy, "C": copy, "D": different})
