"""WGAN-GP for tables. Nothing here imports more than torch, NumPy, pandas and scikit-learn."""
