"""Normal probabilities without branches or library calls, so that loops over them compile to vector code.

They are the whole cost of a probit likelihood. They are good to about 12 digits, in the tails too.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from fleetrisk.compiled import compiled

FAST = {"contract", "arcp", "nsz"}
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_SMALLEST_EXPONENT = -300.0  # products of two such numbers stay clear of the slow subnormal range


def _scaled_mills_ratio(y: np.ndarray) -> np.ndarray:
    t = (y + 1) / 2
    return math.sqrt(math.pi / 2) * erfcx(4 * (1 / t - 1) / math.sqrt(2)) / t


_MILLS = Chebyshev.interpolate(_scaled_mills_ratio, 20).convert(kind=Polynomial).coef[::-1].copy()
_TAYLOR = np.array([1 / math.factorial(power) for power in range(14, -1, -1)])


@compiled(fastmath=FAST, error_model="numpy", forceinline=True)
def exp_below_zero(x: float) -> float:
    """As a Taylor series squared nine times."""
    small = (x if x > _SMALLEST_EXPONENT else _SMALLEST_EXPONENT) / 512
    total = 0.0
    for k in range(len(_TAYLOR)):
        total = total * small + _TAYLOR[k]
    for _ in range(9):
        total *= total
    return total


@compiled(fastmath=FAST, error_model="numpy", forceinline=True)
def _mills(x: float) -> float:
    """The tail beyond |x| over the density at x."""
    t = 4 / (4 + abs(x))
    y = 2 * t - 1
    total = 0.0
    for k in range(len(_MILLS)):
        total = total * y + _MILLS[k]
    return total * t


@compiled(fastmath=FAST, error_model="numpy", forceinline=True)
def between(upper: float, lower: float) -> tuple[float, float, float, float]:
    """P(lower < Z < upper) as a mass and the log of its scale, then the derivatives of its log in each bound."""
    mirrored = upper + lower > 0
    near = -lower if mirrored else upper
    far = -upper if mirrored else lower
    log_density = -near * near / 2 - _LOG_ROOT_TWO_PI
    density = exp_below_zero(log_density)
    ratio = exp_below_zero((near - far) * (near + far) / 2)
    near_tail, far_tail = _mills(near), ratio * _mills(far)
    in_tail = near < 0
    mass = near_tail - far_tail if in_tail else 1 - density * (near_tail + far_tail)
    pull = (1.0 if in_tail else density) / mass
    return (
        mass,
        log_density if in_tail else 0.0,
        pull * ratio if mirrored else pull,
        -pull if mirrored else -pull * ratio,
    )


@compiled(fastmath=FAST, error_model="numpy")
def fill_between(upper: np.ndarray, lower: np.ndarray, out: np.ndarray) -> None:
    """Writes mass, log scale and the two derivatives into the four rows of `out`."""
    for i in range(upper.size):
        out[0, i], out[1, i], out[2, i], out[3, i] = between(upper[i], lower[i])


@compiled(fastmath=FAST, error_model="numpy")
def fill_distribution(z: np.ndarray, cdf: np.ndarray, pdf: np.ndarray) -> None:
    for i in range(z.size):
        density = exp_below_zero(-z[i] * z[i] / 2 - _LOG_ROOT_TWO_PI)
        tail = density * _mills(z[i])
        cdf[i] = tail if z[i] < 0 else 1 - tail
        pdf[i] = density
