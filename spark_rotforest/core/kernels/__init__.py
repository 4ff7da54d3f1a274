"""Compiled loops: the only code that imports Numba. Callers allocate; kernels fill."""
