"""What the network commands share: their common options, and loading and saving with notes."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from deciban.cli.output import note
from deciban.compiled import uncompiled
from deciban.errors import DecibanError, listing

if TYPE_CHECKING:
    from deciban.network import Network

_SMALL_NETWORK, _SMALL_TREE = 80, 8_000  # variables and entries up to which plain Python beats loading Numba

File = Annotated[Path, Parameter(help="The network: .yaml, .bif, .bifxml, .net, .xdsl or .uai, or with .gz.")]
Targets = Annotated[
    Sequence[str],
    Parameter(show_default=False, name=["--target", "-t"], help="A variable to ask about. Repeatable."),
]
Do = Annotated[
    Sequence[str], Parameter(show_default=False, help="An intervention, as VARIABLE=STATE. Repeatable.")
]
Memory = Annotated[float, Parameter(help="The GiB that an exact answer may take.")]


def read_pairs(network: "Network", texts: Sequence[str]) -> dict[str, str]:
    """Split VARIABLE=STATE. Either may hold an equals sign of its own."""
    pairs: dict[str, str] = {}
    for text in texts:
        cuts = [at for at, letter in enumerate(text) if letter == "="]
        if not cuts:
            raise DecibanError(f"{text!r} has no state. Write it as VARIABLE=STATE.")
        cut = next((at for at in cuts if text[:at] in network.states), cuts[0])
        name, state = network.variables[network.index(text[:cut])], text[cut + 1 :]
        if pairs.setdefault(name, state) != state:
            raise DecibanError(f"{name!r} is given as both {pairs[name]!r} and {state!r}. Keep one.")
    return pairs


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Evidence:
    given: Annotated[
        Sequence[str],
        Parameter(
            show_default=False, name=["--given", "-g"], help="A finding, as VARIABLE=STATE. Repeatable."
        ),
    ] = ()
    soft: Annotated[
        Sequence[str],
        Parameter(show_default=False, help="Likelihoods in the order of the states, as VARIABLE=0.8:0.2."),
    ] = ()
    do: Do = ()

    def arguments(self, network: "Network") -> dict[str, Any]:
        soft = {}
        for name, text in read_pairs(network, self.soft).items():
            states = network.states[name]
            if text.count(":") + 1 != len(states):
                raise DecibanError(
                    f"--soft {name} needs a likelihood for each of {listing(states)}, as 0.8:0.2."
                )
            soft[name] = dict(zip(states, text.split(":"), strict=True))
        return {"given": read_pairs(network, self.given), "soft": soft, "do": read_pairs(network, self.do)}


NO_EVIDENCE = Evidence()


def _tell(lines: Iterable[str]) -> None:
    for line in lines:
        from deciban.views.terminal import harmless

        note(harmless(line))


def load(path: Path, memory: float = 4) -> "Network":
    """Read the network, and say what bore on how it was read."""
    from deciban.network import Network

    network = Network.load(path, memory_limit=memory * 2**30)
    _tell(line for line in network.notes if not line.startswith("Not kept"))
    return network


def note_not_kept(network: "Network") -> None:
    _tell(line for line in network.notes if line.startswith("Not kept"))


def save(network: "Network", path: Path) -> None:
    """Write the network, and say what was renamed or dropped."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        renamed = network.save(path)
    _tell(f"Renamed {change}" for change in renamed)
    _tell(text for warning in caught if not (text := str(warning.message)).startswith("Renamed"))


@contextmanager
def one_question(network: "Network", exact: bool = True) -> Iterator[None]:
    with uncompiled():
        small = exact and len(network.nodes) <= _SMALL_NETWORK and network.engine.tree_size(0) <= _SMALL_TREE
    # The result says for itself whether it is trusted.
    with (
        uncompiled() if small else nullcontext(),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        yield


def check_not_an_input(output: Path, *inputs: Path | None) -> None:
    if output.exists() and any(source and source.exists() and output.samefile(source) for source in inputs):
        raise DecibanError(f"{output} is an input, which is never overwritten. Choose another name.")
