"""A fit's measurement and structural tables."""

import numpy as np
import pandas as pd

from fleetrisk.models.pls import quantities
from fleetrisk.models.pls.algorithm import NEGLIGIBLE, Estimate, inverse_of, loadings, score_correlation
from fleetrisk.models.pls.structure import Structure

_SIZES = np.array(["none", "small", "medium", "large"])
_F2_BOUNDS = (0.02, 0.15, 0.35)
_INTERACTION_F2_BOUNDS = (0.005, 0.01, 0.025)
_STRENGTHS = np.array(["very weak", "weak", "moderate", "substantial"])
_R2_BOUNDS = (0.25, 0.5, 0.75)


def indicator_table(structure: Structure, fit: Estimate) -> pd.DataFrame:
    count = len(structure.indicators)
    owner = structure.owner[:count]
    return pd.DataFrame(
        {
            "construct": structure.named(owner),
            "indicator": structure.indicators,
            "mode": np.where(np.isin(owner, structure.mode_b), "B", "A"),
            "weight": fit.weights[0, :count],
            "loading": loadings(structure, fit.correlation, fit.weights)[0, :count],
            "vif": np.concatenate([_vif(fit.correlation, block) for block in structure.first_stage.blocks]),
        }
    )


def reliability_table(structure: Structure, fit: Estimate) -> pd.DataFrame:
    loaded = loadings(structure, fit.correlation, fit.weights)[0]
    rows = []
    for construct, block in enumerate(structure.first_stage.blocks):
        formative = construct in structure.mode_b
        measures = _reliability(fit.correlation[0, block, block], fit.weights[0, block], loaded[block], formative)
        rows.append([structure.names[construct], "B" if formative else "A", structure.sizes[construct], *measures])
    return pd.DataFrame(rows, columns=["construct", "mode", "indicators", "alpha", "rho_a", "rho_c", "ave"])


def _reliability(correlation: np.ndarray, weights: np.ndarray, loaded: np.ndarray, formative: bool) -> list[float]:
    """An indicator that runs against its construct counts as reversed, and not as unreliable."""
    if (size := len(weights)) == 1:
        return [1.0] * 4
    signs, squares = np.where(loaded < 0, -1, 1), weights @ weights
    alpha = size / (size - 1) * (1 - size / (signs @ correlation @ signs))
    cross_terms = squares**2 - (weights**4).sum()
    rho_a = squares**2 * (1 - squares) / cross_terms if cross_terms > NEGLIGIBLE**2 else np.nan
    common = np.abs(loaded).sum() ** 2
    return [alpha, 1.0 if formative else rho_a, common / (common + size - loaded @ loaded), np.mean(loaded**2)]


def structural_tables(structure: Structure, fit: Estimate, rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The paths, and R² for each target."""
    scores = score_correlation(structure, fit.correlation, fit.weights)
    paths = quantities.path_matrix(structure, fit)[0]
    standardised = paths * quantities.score_sd(structure, fit).T
    r2, vif = (standardised * scores[0]).sum(axis=0), np.ones_like(paths)
    for target, sources in structure.predictors.items():
        vif[sources, target] = _vif(scores, sources)
    # Dropping a predictor from a regression costs b² / VIF of R².
    f2 = (standardised**2 / vif / np.maximum(1 - r2, NEGLIGIBLE))[structure.ends]
    sources = structure.ends[0]
    size = np.where(
        sources < structure.constructs, np.digitize(f2, _F2_BOUNDS), np.digitize(f2, _INTERACTION_F2_BOUNDS)
    )
    path_table = pair_labels(structure, structure.ends).assign(
        coefficient=paths[structure.ends], f2=f2, effect_size=_SIZES[size], vif=vif[structure.ends]
    )
    explained = list(structure.predictors)
    residual_df = rows - 1 - structure.arrows.sum(axis=0)[explained]
    r2_table = pd.DataFrame({"construct": structure.named(explained), "r2": r2[explained]}).assign(
        adjusted_r2=1 - (1 - r2[explained]) * (rows - 1) / residual_df,
        strength=_STRENGTHS[np.digitize(r2[explained], _R2_BOUNDS)],
    )
    return path_table, r2_table


def effect_table(structure: Structure, fit: Estimate) -> pd.DataFrame:
    effects = quantities.effects(structure, quantities.path_matrix(structure, fit))[0]
    return pair_labels(structure, np.nonzero(structure.reaches)).join(pd.DataFrame(effects, None, quantities.EFFECTS))


def discriminant_tables(structure: Structure, fit: Estimate, ave: np.ndarray) -> tuple[pd.DataFrame, ...]:
    """Fornell-Larcker and HTMT as squares, then both with a row per pair of constructs."""
    scores = score_correlation(structure, fit.correlation, fit.weights)[0]
    root_ave = np.sqrt(np.r_[ave, np.ones(len(structure.factors))])
    np.fill_diagonal(scores, root_ave)
    htmt = quantities.htmt(structure, fit.correlation)[0]
    one, other = quantities.construct_pairs(structure)
    pairs = pair_labels(structure, (one, other), ("construct", "other")).assign(
        correlation=scores[one, other], root_ave=root_ave[one], other_root_ave=root_ave[other], htmt=htmt[one, other]
    )
    return *(pd.DataFrame(square, structure.names, structure.names) for square in (scores, htmt)), pairs


def pair_labels(
    structure: Structure, pairs: tuple[np.ndarray, ...], columns: tuple[str, str] = ("source", "target")
) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(columns, map(structure.named, pairs), strict=True)))


def _vif(correlation: np.ndarray, members: np.ndarray | slice) -> np.ndarray:
    vif = np.abs(np.diag(inverse_of(correlation, members)[0]))
    return np.where(vif > 1 / NEGLIGIBLE, np.inf, vif)
