"""Fong and Xu's penalised recipe."""
