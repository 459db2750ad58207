"""What is learnt about columns before any model sees them."""
