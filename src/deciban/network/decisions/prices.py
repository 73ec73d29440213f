"""Tests' prices, from a mapping or a table."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from deciban.belief.reading import bare_amount, check_row_names, read_grid
from deciban.belief.typed import as_number, two_ways
from deciban.errors import DecibanError, listing
from deciban.files import StrPath
from deciban.network.nodes import check_distinct
from deciban.network.spec import mapping
from deciban.tables.names import fold_one

if TYPE_CHECKING:
    from deciban.network.network import Network


def checked_prices(network: "Network", prices: Mapping[str, Any]) -> dict[str, float]:
    """The prices as numbers, under the variables' own names."""
    names = [network.variables[network.index(name)] for name in mapping(prices, "the prices")]
    check_distinct(names, "the prices")
    checked = {}
    for name, price in zip(names, prices.values(), strict=True):
        try:
            checked[name] = float(as_number(bare_amount(price) if isinstance(price, str) else price))
        except DecibanError:
            checked[name] = math.nan
        if not checked[name] >= 0:
            raise DecibanError(f"The price of {name!r} is {price!r}. Give a number from 0 up, such as 12.50.")
    return checked


def read_prices(path: StrPath, network: "Network") -> dict[str, float]:
    """From a table with a column of variables, and one of their prices."""
    from deciban.network.formats import naming_the_file

    header, rows = read_grid(path, {"test", "variable"})
    columns = [at for at, name in enumerate(header) if at and name.casefold().startswith(("price", "cost"))]
    if len(header) != 2 and len(columns) != 1:
        raise DecibanError(f"{path} has the columns {listing(header)}. It needs 'test' and 'price'.")
    if fold_one(header[0]) in map(fold_one, network.variables) and not columns:
        raise DecibanError(f"{path} starts with {header[0]!r}. Put the header 'test' and 'price' above it.")
    check_row_names((row[0] for row in rows), "test", path)
    prices = {row[0]: bare_amount(row[columns[0] if columns else 1]) for row in rows}
    if unclear := two_ways(list(prices.values())):
        raise DecibanError(
            f"In {path}, the price {unclear} may have thousands or decimals. Write it like 1250 or 1.25."
        )
    with naming_the_file(path):
        return checked_prices(network, prices)
