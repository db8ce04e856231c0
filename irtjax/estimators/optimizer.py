"""What an optimizer adds to the shared loop: a direction, and whatever it remembers."""

import abc
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
from jaxtyping import Array

from irtjax.model.likelihood import Expected
from irtjax.model.problem import Problem
from irtjax.model.shards import Shards
from irtjax.numerics.arrow import ArrowInverse
from irtjax.numerics.quadrature import Grid


class Position(NamedTuple):
    """A new point. `move` led here from the last one, and the gradient fell by `fall`."""

    vector: Array
    gradient: Array
    move: Array
    fall: Array
    diagonal: Array
    m_step: ArrowInverse


@dataclass(frozen=True)
class Optimizer(abc.ABC):
    """The loop checks every step that an optimizer proposes, and retreats to a short EM step."""

    # By how much its steps may understate the gain that is left.
    understatement: ClassVar[float] = 1

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_static(cls)

    @abc.abstractmethod
    def blank(self, vector: Array) -> Any:
        """An empty memory."""

    def measure(
        self,
        problem: Problem,
        vector: Array,
        grid: Grid,
        data: Shards,
        expected: Expected,
    ) -> Any:
        """Anything more that it needs from the data at this point."""
        return None

    @abc.abstractmethod
    def propose(self, memory: Any, position: Position, measured: Any) -> tuple[Array, Any]:
        """A step, and the memory to keep."""
