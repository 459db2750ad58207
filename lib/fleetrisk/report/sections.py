"""The report's sections, in order. A new kind of study adds its own here; a table that none names is shown plainly."""

from fleetrisk.report import classifiers, factors, figures, hierarchical, leaderboard, loss_level, moderation, pricing
from fleetrisk.report.fleet import QUANTILES
from fleetrisk.report.layout import Chart, Section, Table
from fleetrisk.report.words import label

SECTIONS = (
    *pricing.SECTIONS,
    *hierarchical.SECTIONS,
    *factors.SECTIONS,
    *moderation.FIRST,
    *leaderboard.SECTIONS,
    *moderation.LAST,
    *loss_level.SECTIONS,
    *classifiers.SECTIONS,
    Section(
        "Driving ratios",
        "The spread over vehicle-years. A dot is the median, a bar the middle half, and a line runs from 5% to 95%.",
        (
            Chart("ratio_distributions", figures.ratio_distributions),
            Table(
                "ratio_distributions",
                "Every ratio",
                {"ratio": label, "vehicle_years": "", **dict.fromkeys(QUANTILES, ".3f")},
                folded=True,
            ),
        ),
    ),
    Section(
        "Data quality",
        "What was read, what was left out, and why.",
        (
            Table("ping_counts", "Pings", narrow=True),
            Table("trip_counts", "Vendor trips", narrow=True),
            Table("driving", "Driving", narrow=True),
            Table("claim_funnel", "Claims", narrow=True),
            Table("joins", "Joins", narrow=True),
            Table("crash_funnel", "Crashes", narrow=True),
            Table("segment_coverage", "Segments", narrow=True),
            Table("segment_joins", "Segments by region", narrow=True),
            Table("sample", "The study's rows", narrow=True),
            Table("levels", "Levels", {"level": "", "rows": "", "share": ".1%"}, narrow=True),
            Table("null_ratios", "Ratios without their input", {"ratios": label, "needs": ""}),
            Table("features", "What each column is used for", folded=True),
        ),
    ),
)
