"""The one evaluation loop: folds, fitting, calibration, decision rules and metrics."""
