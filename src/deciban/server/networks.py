"""A network's endpoints."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

from deciban.errors import DecibanError
from deciban.network import ImpossibleEvidence, Network, TooLarge
from deciban.network.decisions import next_tests
from deciban.server.arrangement import arrange
from deciban.server.messages import (
    BELIEF,
    NAME,
    NUMBER,
    TEXT,
    Endpoint,
    check_batch,
    described,
    json_type,
    list_of,
    map_of,
    record,
)
from deciban.views import strict_json

MOST_QUESTION_BYTES = 1 << 20
_QUICK_ENTRIES = 50_000  # of a junction tree that is run in less time than a thread is woken

_FINDINGS = map_of({"type": ["string", "number", "boolean", "null"]})
_EVIDENCE = {
    "given": described(_FINDINGS, "Findings: a state for each observed variable."),
    "soft": described(map_of(map_of(NUMBER)), "For a variable, how likely a report is under each state."),
    "do": described(_FINDINGS, "Interventions, which cut variables from their parents."),
}
_TARGET = described(TEXT, "Name the variable to ask about.")
_NAMES = list_of(TEXT)


class NetworkService:
    kind: ClassVar[str] = "network"
    endpoints: ClassVar[Mapping[str, Endpoint]] = {
        "query": Endpoint(
            "Give the exact posterior of each target, or of every variable.",
            {"targets": _NAMES, **_EVIDENCE},
            record(marginals=map_of(map_of(NUMBER)), log_evidence=NUMBER, method=TEXT),
            most_bytes=MOST_QUESTION_BYTES,
        ),
        "predict": Endpoint(
            "Give one variable's posterior in each of many cases.",
            {"target": _TARGET, "rows": described(list_of(_FINDINGS), "Give each case's findings.")},
            list_of(record(prediction=TEXT, probability=NUMBER, probabilities=map_of(NUMBER))),
            required=["target", "rows"],
        ),
        "explain": Endpoint(
            "Give each finding's weight for a state of the target, given the findings before it.",
            {"target": _TARGET, "state": NAME, "against": NAME, **_EVIDENCE},
            record(**BELIEF),
            required=["target"],
            most_bytes=MOST_QUESTION_BYTES,
        ),
        "most_probable": Endpoint(
            "Give the most probable states of the targets together, or of all that is unobserved.",
            {"targets": _NAMES, **_EVIDENCE},
            record(states=map_of(TEXT), probability=NUMBER, log_evidence=NUMBER),
            most_bytes=MOST_QUESTION_BYTES,
        ),
        "next": Endpoint(
            "Rank what could be observed next: by bits about the target or, with costs, by value.",
            {
                "target": _TARGET,
                "tests": described(_NAMES, "The variables that can be observed. By default, all."),
                "costs": described(map_of(map_of(NUMBER)), "For each action, its cost in each state."),
                "prices": described(map_of(NUMBER), "What each test costs."),
                **_EVIDENCE,
            },
            record(
                belief=map_of(NUMBER),
                entropy=NUMBER,
                best={"type": ["string", "null"]},
                tests=list_of(record(variable=TEXT, information=NUMBER, outcomes=map_of(NUMBER))),
            ),
            required=["target"],
            most_bytes=MOST_QUESTION_BYTES,
        ),
    }

    def __init__(self, network: Network) -> None:
        self._network = network
        _load_kernels()
        self._is_small = network.engine.tree_size() <= _QUICK_ENTRIES
        with suppress(TooLarge):  # findings or targets may yet make a question small enough
            self.query(None if self._is_small else [network.variables[0]])

    def is_quick(self, endpoint: str) -> bool:
        return self._is_small and endpoint == "query"

    def query(self, targets: list[Any] | None = None, **evidence: Any) -> Any:
        return self._network.query(targets, **evidence).to_dict()

    def predict(self, target: str, rows: list[Any]) -> Any:
        node = self._network.nodes[self._network.index(target)]
        check_batch(len(rows), len(node.states))
        found = []
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict):
                raise DecibanError(f"Row {number:,} is {json_type(row)}. Make it an object of findings.")
            try:
                chances = self._network.query([node.name], row).marginals[node.name]
            except DecibanError as error:
                raise DecibanError(f"Row {number:,}: {error}") from None
            best = max(chances, key=chances.__getitem__)
            found.append({"prediction": best, "probability": chances[best], "probabilities": chances})
        return found

    def explain(self, target: str, **question: Any) -> Any:
        return strict_json(self._network.explain(target, **question).to_dict())

    def most_probable(self, targets: list[Any] | None = None, **evidence: Any) -> Any:
        return self._network.most_probable(targets, **evidence).to_dict()

    def next(self, target: str, **question: Any) -> Any:
        return strict_json(next_tests(self._network, target, **question).to_dict())

    def describe(self) -> dict[str, Any]:
        return self._description

    @cached_property
    def _description(self) -> dict[str, Any]:
        nodes, index = self._network.nodes, self._network.index
        arcs = [(index(parent), child) for child, node in enumerate(nodes) for parent in node.parents]
        arrangement = arrange(len(nodes), arcs)
        return {
            "variables": [
                {"name": node.name, "states": node.states, "parents": node.parents} for node in nodes
            ],
            "arrangement": arrangement and arrangement._asdict(),
        }


def _load_kernels() -> None:
    """On a tiny network, since questions to a large one can be slow, and may never need logarithms."""
    rows = [{"when": {"cause": "on"}, "then": "on"}, {"otherwise": "off"}]
    network = Network(
        {
            "cause": {"probabilities": {"on": 0.5, "off": 0.5}},
            "effect": {"states": ["on", "off"], "parents": ["cause"], "rows": rows},
        }
    )
    network.explain("cause", {"effect": "on"})
    network.most_probable()
    next_tests(network, "cause")
    with suppress(ImpossibleEvidence):
        network.query(given={"cause": "on", "effect": "off"})
