"""Recipes, their cache and the report."""
