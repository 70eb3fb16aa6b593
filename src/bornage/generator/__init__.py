"""Draws cadastral plans with exact truth, from a seed."""

from bornage.generator.plan import Plan, generate_plan
from bornage.generator.typefaces import installed_fonts

__all__ = ["Plan", "generate_plan", "installed_fonts"]
