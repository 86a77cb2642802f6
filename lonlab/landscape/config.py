"""The four parameters of a clique tree."""

import re
from dataclasses import dataclass

from lonlab.errors import LonlabError, require_int, require_memory

MAX_CLIQUE_SIZE = 24
BYTES_PER_ENTRY = 32


def require_table_memory(description: str, clique_count: int, k: int) -> None:
    """Raise if `clique_count` tables of 2^k entries would exceed the memory limit."""
    require_memory(f"the tables of {description}", clique_count * (BYTES_PER_ENTRY * 2**k + 256))


@dataclass(frozen=True)
class Config:
    """The shape of a clique tree, written "M_k_o" or "M_k_o_b".

    Parameters
    ----------
    M, k
        The number of cliques, and the variables in each.
    o
        The overlap: how many variables a child shares with its parent.
    b
        The branching factor: how many children a parent has.

    Examples
    --------
    >>> import lonlab
    >>> config = lonlab.Config(19, 8, 4)
    >>> str(config), config.n_bits
    ('19_8_4', 80)
    """

    M: int
    k: int
    o: int
    b: int = 1

    def __post_init__(self) -> None:
        validated = {  # converted to Python ints, which cannot overflow
            "M": require_int("the number of cliques M", self.M, 1),
            "k": require_int("the clique size k", self.k, 1, MAX_CLIQUE_SIZE),
            "o": require_int("the overlap o", self.o, 0),
            "b": require_int("the branching factor b", self.b, 1),
        }
        vars(self).update(validated)
        if self.o > self.k:
            raise LonlabError(f"the overlap o={self.o} must be at most the clique size k={self.k}")
        require_table_memory(str(self), self.M, self.k)

    @classmethod
    def parse(cls, config: "str | Config") -> "Config":
        """Return the Config that "M_k_o" or "M_k_o_b" describes."""
        if isinstance(config, Config):
            return config
        if not re.fullmatch(r"-?\d{1,18}(_-?\d{1,18}){2,3}", str(config).strip()):
            raise LonlabError(f"config must be a string of the form M_k_o or M_k_o_b, such as '19_8_4', not {config!r}")
        numbers = [int(number) for number in str(config).split("_")]
        parsed = cls(*numbers)
        if parsed.o == parsed.k and len(numbers) == 3:  # the TD Mk generator allows it only with four numbers
            raise LonlabError(
                f"config={config!r} needs an overlap o smaller than the clique size k; for o = k, write '{parsed}'"
            )
        return parsed

    @property
    def n_bits(self) -> int:
        """The number of variables."""
        return self.M * self.k - self.o * (self.M - 1)

    def __str__(self) -> str:
        return f"{self.M}_{self.k}_{self.o}" + (f"_{self.b}" if self.b > 1 or self.o == self.k else "")


def fitting_configs(n_bits: int, k: int, b: int = 1) -> list[Config]:
    """Return every configuration that has exactly `n_bits` bits in cliques of size k, by increasing overlap.

    Parameters
    ----------
    n_bits
        The length of a solution.
    k, b
        The clique size and the branching factor.

    Returns
    -------
    list of Config

    Examples
    --------
    >>> import lonlab
    >>> [str(config) for config in lonlab.fitting_configs(12, 4)]
    ['3_4_0', '5_4_2', '9_4_3']
    """
    require_int("the clique size k", k, 1, MAX_CLIQUE_SIZE)
    require_int("n_bits", n_bits, k)
    return [Config((n_bits - o) // (k - o), k, o, b) for o in range(k) if (n_bits - o) % (k - o) == 0]
