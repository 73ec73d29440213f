"""Names that a format can hold."""

import re
from collections.abc import Callable, Collection, Sequence

from deciban.network.nodes import Node

Rule = Callable[[str, int], str]  # from a name and its place to the name to write

_WORDS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus"}


def unchanged(name: str, place: int) -> str:
    return name


def identifier(keywords: Collection[str] = ()) -> Rule:
    """The rule that allows ASCII letters, digits and underscores, starting with a letter.

    >>> identifier()("<5 days", 0), identifier({"table"})("table", 0)
    ('lt_5_days', 'table_')
    """

    def rule(name: str, place: int) -> str:
        name = re.sub(r"[<>]=?|\W", lambda mark: _WORDS.get(mark[0], "_"), name, flags=re.ASCII)
        return f"{name}_" if name in keywords else name if name[:1].isalpha() else f"x{name}"

    return rule


def _apply(rule: Rule, names: Sequence[str]) -> dict[str, str]:
    chosen = {name: rule(name, place) for place, name in enumerate(names)}
    taken = {name for name, new in chosen.items() if name == new}
    for name, new in chosen.items():
        count = 1
        while name != new and chosen[name] in taken:
            count += 1
            chosen[name] = f"{new}_{count}"
        taken.add(chosen[name])
    return chosen


def renamed(nodes: Sequence[Node], variable_rule: Rule, state_rule: Rule) -> tuple[list[Node], list[str]]:
    """The nodes under distinct names that the rules allow, and a line for each change."""
    names = _apply(variable_rule, [node.name for node in nodes])
    changes = [f"{old} → {new}" for old, new in names.items() if old != new]
    result = []
    for node in nodes:
        states = _apply(state_rule, node.states)
        changes += [f"{node.name}: {old} → {new}" for old, new in states.items() if old != new]
        parents = tuple(names[parent] for parent in node.parents)
        result.append(node._replace(name=names[node.name], states=tuple(states.values()), parents=parents))
    return result, changes
