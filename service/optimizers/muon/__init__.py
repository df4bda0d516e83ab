"""Muon, which moves a matrix along its orthogonalised momentum."""
