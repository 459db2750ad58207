"""A classification tree that splits categories into subsets, pruned by cross-validated cost-complexity."""
