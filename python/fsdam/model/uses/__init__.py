"""What a fitted model can do with rows, beyond scoring them."""
