"""The paper's comparison of adaptation regimes."""
