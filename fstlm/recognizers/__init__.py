"""Adapters to recognizers, and writers for the runtimes of others."""
