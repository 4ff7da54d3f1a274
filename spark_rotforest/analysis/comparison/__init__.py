"""The paper's comparison of ensembles."""
