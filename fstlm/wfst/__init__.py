"""Weighted networks as arrays, the door to OpenFst, composition and network file formats."""
