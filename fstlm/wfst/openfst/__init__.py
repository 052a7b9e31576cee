"""The door to pynini: OpenFst's binary form as arrays, what its labels mean, and FSTs over characters."""
