"""Samplers: a problem goes in, and draws come out."""
